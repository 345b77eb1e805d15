"""Recording the traffic of questions to a file, and replaying it with no model or tools."""
