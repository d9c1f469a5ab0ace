"""Other databases than DuckDB: reaching them, and what each spells or types in its own way."""
