"""A measure from outside the package: by how much a rule's confidence exceeds the base rate.

This file is all that it takes. While the measure is registered, a task can say

    quantifiers = { added_value = { min = 0.05 } }
    top = { k = 10, by = "added_value" }

and the view `rules` has a column `added_value`.
"""

from sqlguha.quantifiers.catalogue import register_measure, unregister_measure
from sqlguha.quantifiers.measures import Measure


def added_value(table):
    """a/r − k/m, as a numerator and a denominator."""
    return table.a * table.m - table.k * table.r, table.r * table.m


def register():
    register_measure("added_value", Measure(added_value, limits=(-1, 1)))


def unregister():
    unregister_measure("added_value")
