"""Rows as small integer codes: the form in which they are counted."""
