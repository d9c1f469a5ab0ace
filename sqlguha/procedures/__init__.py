"""The procedures: one module each, which says all that the rest of sqlguha knows about it."""
