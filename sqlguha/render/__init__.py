"""Words, tables, pictures and files, made from plain values."""
