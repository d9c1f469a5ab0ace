"""DuckDB and the other databases: connection, spelling and abilities.

An engine is one module with three parts: a `Dialect` that spells SQL, a `Database` that runs it,
and a `Connector` with which the module registers itself. `postgres` is a short example.
"""
