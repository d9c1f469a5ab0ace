"""Defaults that the command line shows before it has loaded the library."""

DEFAULT_PROCEDURE = "4ft"
