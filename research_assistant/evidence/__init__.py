"""An answer's evidence: numbering what the tools return, and tracing claims to it."""
