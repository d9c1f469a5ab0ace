"""Everything that is stored of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlguha.logic.deductions import Deductions
from sqlguha.logic.literals import Attribute
from sqlguha.logic.rules import RuleSet
from sqlguha.logic.short_lists import Giveaway, ShortList


@dataclass(frozen=True)
class Record:
    name: str
    task: str
    """As JSON."""
    folder: str
    """What the task's paths are relative to."""
    source: str
    procedure: str
    missing: str
    count_in: str
    started_at: datetime
    seconds: float
    row_count: int
    attributes: Sequence[Attribute]
    unit: str
    """What a row is."""
    rules: RuleSet
    ranked_by: str | None
    """Set if the rules are only the best by this measure, in order."""
    counting: str = "none"
    """The plans that did the counting."""
    holdout_rows: int = 0
    """Those of the rows that the search never saw."""
    candidate_count: int = 0
    stopped_at: str | None = None
    """The limit at which an incomplete run stopped."""
    notes: Sequence[str] = ()
    deductions: Deductions | None = None
    """Set if the rules are only the prime ones."""
    short_list: ShortList | None = None
    giveaways: Sequence[Giveaway] = ()
    reading: str = "{}"
    """How the source was read, as JSON."""
    inputs: Sequence[str] = ()
    """The absolute path of each file that was read."""
    hints: Sequence[str] = ()
    """Commands to try next. They name the user's files, and so are not stored."""
    unconfirmed: bool = False
    """The user weakened a drawn-up task, so that chance may explain its rules."""

    @property
    def status(self) -> str:
        return "incomplete" if self.stopped_at else "complete"
