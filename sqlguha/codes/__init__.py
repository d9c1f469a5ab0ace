"""Rows as small integer codes: the form in which they are counted.

An attribute's *code* is the number of a row's category. A table does not store the code, but a
*slot*, which stands for one code. Most often the two are equal, but they can be renumbered or
merged without writing the table again.
"""
