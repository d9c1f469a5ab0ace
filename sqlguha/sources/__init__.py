"""Files, frames and databases, read as typed columns."""
