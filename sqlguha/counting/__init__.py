"""Conjunctions in, sums out. A count of rows is one such sum.

A job is a matrix of conjunctions: a row for each, which lists atoms of different attributes and is
filled up with atom 0. `counter` gives each job to one of these plans:

- `cubes`: group the rows by a few attributes at a time, and read the answers off the groups;
- `batches`: pack each atom's rows into bits, and AND them;
- `projections`: as batches, but only among the rows of each conjunction's rarest atom.
"""
