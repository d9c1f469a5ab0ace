"""What is mined. Base is rows / 200, and a rule must reach the given lift."""

from dataclasses import dataclass

CUT_OFF = 150
"""Seconds after which a miner is stopped."""


@dataclass(frozen=True)
class Workload:
    table: str
    rows: int | None
    target: str
    longest: int
    peer: str
    goal: float
    """The ratio aimed at."""
    lift: float = 2
    literals: dict | None = None
    """{attribute: (coefficient, largest size)}; by default each category of every attribute."""


def _coefficients(intervals, subsets, plain):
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
M = 1_000_000

WORKLOADS = {
    "coefficients": Workload("adult", None, "income", 3, "cleverminer", 100, literals=ADULT),
    "plain": Workload("adult", None, "income", 4, "cleverminer", 30),
    "plain-1M": Workload("adult", M, "income", 4, "pyfim", 2),
    "plain-10M": Workload("adult", 10 * M, "income", 4, "pyfim", 10),
    "bank-coefficients": Workload("bank", None, "y", 3, "cleverminer", 100, literals=BANK),
    "bank": Workload("bank", None, "y", 4, "cleverminer", 30),
    "bank-1M": Workload("bank", M, "y", 4, "pyfim", 2),
    "bank-10M": Workload("bank", 10 * M, "y", 4, "pyfim", 10),
    "survey24-coefficients": Workload(
        "survey24", 30_000, "y", 3, "cleverminer", 100, literals=SURVEY
    ),
    "survey24": Workload("survey24", 30_000, "y", 3, "cleverminer", 30),
    "survey24-1M": Workload("survey24", M, "y", 4, "pyfim", 2),
    "survey24-10M": Workload("survey24", 10 * M, "y", 3, "pyfim", 10),
    "survey60": Workload("survey60", 30_000, "y", 3, "cleverminer", 30),
    "survey60-1M": Workload("survey60", M, "y", 3, "pyfim", 2),
    "mushroom-1M": Workload("mushroom", M, "m0", 4, "pyfim", 2, lift=1.8),
}
