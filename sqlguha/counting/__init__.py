"""Conjunctions in, row counts out, by aggregate SQL."""
