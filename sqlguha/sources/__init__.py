"""Files, frames and databases, turned into a table of category codes."""
