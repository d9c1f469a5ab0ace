"""DuckDB and the other databases: connection, spelling and abilities."""
