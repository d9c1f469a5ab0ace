"""Defaults that the command line shows before it has loaded the library."""

DEFAULT_PROCEDURE = "4ft"
CONTRAST_PROCEDURE = "contrast"
"""For a question with a metric."""
CHANGE_PROCEDURE = "change"
"""For a question with two periods."""
