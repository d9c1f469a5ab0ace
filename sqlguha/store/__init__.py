"""The DuckDB file that holds runs and their rules."""
