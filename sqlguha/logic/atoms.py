"""The numbered atoms of a search. Number 0 is true on every row, and fills up matrices.

For one attribute whose three codes have 5, 3 and 2 rows:

>>> atoms = Atoms([Atom(0, (0, 1), False), Atom(0, (1,), True)], [(5, 3, 2)], rows=10)
>>> atoms.rows.tolist()
[10, 8, 7]
>>> atoms.truth(np.array([1, 2]), codes=np.arange(3)).tolist()
[[True, True, False], [True, False, True]]
"""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Atom, CodeRows

_ALWAYS_TRUE = Atom(attribute=-1, codes=(), inverted=True)


class Atoms:
    def __init__(self, atoms: Sequence[Atom], code_rows: Sequence[CodeRows], rows: int) -> None:
        """`code_rows` says, for each attribute, how many of the rows have each code."""
        self._atoms = [_ALWAYS_TRUE, *atoms]
        self.attribute = np.array([atom.attribute for atom in self._atoms], np.int32)
        """(atoms,): -1 for atom 0."""
        self.inverted = np.array([atom.inverted for atom in self._atoms])
        counts = [atom.rows(code_rows[atom.attribute], rows) for atom in atoms]
        self.rows = np.array([rows, *counts], np.int64)
        """(atoms,): on how many rows each is true."""

    def recounted(self, code_rows: Sequence[CodeRows], rows: int) -> "Atoms":
        """The same atoms on other rows."""
        return Atoms(self._atoms[1:], code_rows, rows)

    def __len__(self) -> int:
        return len(self._atoms)

    def __getitem__(self, number: int) -> Atom:
        return self._atoms[number]

    def truth(self, numbers: Array, codes: Array) -> Array:
        """(numbers, codes): whether each of some atoms of one attribute is true on each code."""
        atoms = [self._atoms[number] for number in numbers.tolist()]
        listed_codes = [code for atom in atoms for code in atom.codes]
        listed_by = np.repeat(np.arange(len(atoms)), [len(atom.codes) for atom in atoms])
        highest_code = max(int(codes.max()), *listed_codes, 0)
        is_listed = np.zeros((len(atoms), highest_code + 1), bool)
        is_listed[listed_by, listed_codes] = True
        return np.asarray(is_listed[:, codes] ^ self.inverted[numbers, None])

    def truth_of_one(self, number: int, codes: Array) -> Array:
        """(codes,): whether an atom is true on each code."""
        return np.asarray(self.truth(np.array([number]), codes)[0])
