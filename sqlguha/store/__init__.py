"""Where runs and their rules are kept: a DuckDB file, or a database behind a URL.

`targets.locate` turns a store's name into a `Backend`, which is all that the rest of sqlguha knows
of it. `files` is one back end, and `server` the other.
"""
