"""What is mined. Base is rows / 200, and a rule must reach the given lift."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    table: str
    rows: int | None
    """None for a public table as it is."""
    target: str
    longest: int
    """The most literals in an antecedent."""
    peers: tuple[str, ...]
    lift: float = 2
    literals: dict | None = None
    """{attribute: (coefficient, largest size)}; by default each category of every attribute."""


def _coefficients(intervals, subsets, plain):
    """`intervals` has the longest of each attribute. `subsets` take up to two categories."""
    return (
        {name: ("interval", size) for name, size in intervals.items()}
        | dict.fromkeys(subsets.split(), ("subset", 2))
        | dict.fromkeys(plain.split(), ("subset", 1))
    )


ADULT = _coefficients(
    {"age": 4, "edu": 4, "hours": 3, "gain": 2},
    "occupation marital",
    "workclass relationship race sex",
)
BANK = _coefficients(
    {"age": 4, "balance": 4, "duration": 4, "day": 3},
    "job month",
    "marital education housing loan contact poutcome",
)
SURVEY = _coefficients(
    {f"q{n}": 3 for n in range(10)}, "", " ".join(f"q{n}" for n in range(10, 24))
)
MILLION = 1_000_000
CLEVERMINER = ("cleverminer",)
PYFIM = ("pyfim",)
BOTH = CLEVERMINER + PYFIM

WORKLOADS = {
    "coefficients": Workload("adult", None, "income", 3, CLEVERMINER, literals=ADULT),
    "plain": Workload("adult", None, "income", 4, BOTH),
    "plain-1M": Workload("adult", MILLION, "income", 4, PYFIM),
    "plain-10M": Workload("adult", 10 * MILLION, "income", 4, PYFIM),
    "bank-coefficients": Workload("bank", None, "y", 3, CLEVERMINER, literals=BANK),
    "bank": Workload("bank", None, "y", 4, BOTH),
    "bank-1M": Workload("bank", MILLION, "y", 4, PYFIM),
    "bank-10M": Workload("bank", 10 * MILLION, "y", 4, PYFIM),
    "survey24-coefficients": Workload("survey24", 30_000, "y", 3, CLEVERMINER, literals=SURVEY),
    "survey24": Workload("survey24", 30_000, "y", 3, BOTH),
    "survey24-1M": Workload("survey24", MILLION, "y", 4, PYFIM),
    "survey24-10M": Workload("survey24", 10 * MILLION, "y", 3, PYFIM),
    "survey60": Workload("survey60", 30_000, "y", 3, BOTH),
    "survey60-1M": Workload("survey60", MILLION, "y", 3, PYFIM),
    "mushroom-1M": Workload("mushroom", MILLION, "m0", 4, PYFIM, lift=1.8),
}
