"""PDF files: their text as printed, their forms and scans, and who wrote them."""
