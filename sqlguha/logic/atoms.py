"""The numbered atoms of a search. Number 0 is true on every row, and fills up matrices."""

from collections.abc import Sequence

import numpy as np

from sqlguha.arrays import Array
from sqlguha.logic.literals import Atom, CodeRows


class Atoms:
    def __init__(self, atoms: Sequence[Atom], code_rows: Sequence[CodeRows], rows: int) -> None:
        """`code_rows` says, for each attribute, how many of the rows have each code."""
        self._atoms = [Atom(-1, (), True), *atoms]
        self.attribute = np.array([atom.attribute for atom in self._atoms], np.int32)
        self.inverted = np.array([atom.inverted for atom in self._atoms])
        self.rows = np.array(
            [rows, *(a.rows(code_rows[a.attribute], rows) for a in atoms)], np.int64
        )
        """On how many rows each is true."""

    def recounted(self, code_rows: Sequence[CodeRows], rows: int) -> "Atoms":
        """The same atoms on other rows."""
        return Atoms(self._atoms[1:], code_rows, rows)

    def __len__(self) -> int:
        return len(self._atoms)

    def __getitem__(self, number: int) -> Atom:
        return self._atoms[number]

    def truth(self, numbers: Array, codes: Array) -> Array:
        """Whether each of some atoms of one attribute is true on each of the codes."""
        atoms = [self._atoms[number] for number in numbers.tolist()]
        listed = [code for atom in atoms for code in atom.codes]
        truth = np.zeros((len(atoms), max(int(codes.max()), *listed, 0) + 1), bool)
        truth[np.repeat(np.arange(len(atoms)), [len(atom.codes) for atom in atoms]), listed] = True
        return np.asarray(truth[:, codes] ^ self.inverted[numbers, None])
