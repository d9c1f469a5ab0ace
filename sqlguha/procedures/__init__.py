"""GUHA procedures: which cedents to grow, and how to judge the result."""
