"""The SQL tool, and read-only access to SQLite, PostgreSQL, MySQL and other databases."""
