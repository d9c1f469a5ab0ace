"""DuckDB connections and SQL spelling."""
