"""Files, frames and databases, read as typed columns.

`opening` chooses a `Source` for what the user gave. Every source gives `vals`, a relation with one
column for each attribute of the task.

    Source                  base
      DatabaseSource        databases: a server, Spark or SQLite
      LocalSource           local: whatever DuckDB reads itself
        DelimitedSource     delimited: CSV files and sheets
        JsonSource          records
        LinesSource         lines: one basket a line
        SequenceSource      sequences: baskets in a Python list
        TypedSource         typed: columns that come with a type
          FrameSource       frames
          ParquetSource     parquet
          DuckDbSource      relations

Columns that come as text get their type in `cells`, with `census`, `numerals` and `moments`.
"""
