"""The command line. Each command reads its options, calls the library and prints.

`--help` must stay quick, so what loads DuckDB, NumPy or Pydantic is imported where it is used.
"""
