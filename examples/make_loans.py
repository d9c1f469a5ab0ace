"""Write loans.csv: invented loans of an invented bank, with a few patterns planted in them."""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

DISTRICTS = {
    "Praha": 28,
    "Brno": 18,
    "Ostrava": 14,
    "Plzeň": 12,
    "Olomouc": 10,
    "Most": 9,
    "Zlín": 9,
}
PURPOSES = {"car": 30, "home": 25, "goods": 25, "debts": 12, "study": 8}
COLUMNS = [
    "loan_id",
    "granted",
    "district",
    "age",
    "salary",
    "purpose",
    "amount",
    "months",
    "status",
]


def loans(count: int = 5000, seed: int = 1966) -> list[list[object]]:
    # Only random() is promised to give the same numbers in every version of Python.
    draw = random.Random(seed).random

    def one_of(weights: dict[str, int]) -> str:
        urn = [name for name, weight in weights.items() for _ in range(weight)]
        return urn[int(draw() * len(urn))]

    rows: list[list[object]] = []
    for number in range(1, count + 1):
        district, purpose = one_of(DISTRICTS), one_of(PURPOSES)
        age = 19 + int(26 * draw() + 26 * draw())
        city = district in ("Praha", "Brno")
        salary = 100 * int(190 + 260 * draw() + 70 * city + 2 * min(age, 45))
        amount = 1000 * int(20 + 380 * draw() * draw() + 250 * draw() * (purpose == "home"))
        months = 12 * (1 + int(5 * draw()))
        risk = 0.2
        if city and 31 <= age <= 40:
            risk = 0.015
        elif purpose == "debts" and months >= 48:
            risk = 0.8
        elif salary < 32_000 and amount >= 200_000:
            risk = 0.7
        elif salary >= 50_000:
            risk = 0.06
        failed, running = draw() < risk, draw() < 0.5
        status = "ABCD"[failed + 2 * running]
        granted = date(2021, 1, 1) + timedelta(int(1461 * draw()))
        stated = salary if draw() > 0.005 else ""
        rows.append([number, granted, district, age, stated, purpose, amount, months, status])
    return rows


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("loans.csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *loans()])
