"""HTML, in a web page and in the formats that hold it."""
