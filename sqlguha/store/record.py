"""Everything that is stored of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Correlations, Findings, Rules


@dataclass(frozen=True)
class Record:
    name: str
    task: str
    """As JSON."""
    source: str
    procedure: str
    missing: str
    count_in: str
    counting: str
    """The plans that did the counting."""
    started_at: datetime
    seconds: float
    row_count: int
    holdout_rows: int
    """Those of the rows that the search never saw."""
    candidate_count: int
    stopped_at: str | None
    """The limit at which an incomplete run stopped."""
    notes: Sequence[str]
    attributes: Sequence[Attribute]
    unit: str
    """What a row is."""
    rules: Rules | Correlations | Findings
    deductions: Deductions | None
    """Set if the rules are only the prime ones."""

    @property
    def status(self) -> str:
        return "incomplete" if self.stopped_at else "complete"
