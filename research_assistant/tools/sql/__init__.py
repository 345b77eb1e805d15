"""The SQL tool, and read-only access to SQLite, DuckDB, PostgreSQL, MySQL and others."""
