"""Everything that is stored of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import Rules


@dataclass(frozen=True)
class Record:
    name: str
    task: str
    """As JSON."""
    source: str
    missing: str
    counting: str
    """The plans that did the counting."""
    started_at: datetime
    seconds: float
    row_count: int
    candidate_count: int
    stopped_at: str | None
    """The limit at which an incomplete run stopped."""
    notes: Sequence[str]
    attributes: Sequence[Attribute]
    rules: Rules

    @property
    def status(self) -> str:
        return "incomplete" if self.stopped_at else "complete"
