"""Write orders.csv: two months of an invented shop, with a few patterns planted in them."""

import csv
import random
import sys
from pathlib import Path

REGIONS = {"North": 25, "South": 30, "East": 20, "West": 25}
CHANNELS = {"app": 30, "store": 35, "web": 35}
PRODUCTS = {"bags": 20, "coats": 15, "hats": 15, "shirts": 30, "shoes": 20}
COLUMNS = [
    "order_id",
    "month",
    "region",
    "channel",
    "product",
    "age",
    "delivery_days",
    "revenue",
    "returned",
]


def orders(count: int = 8000, seed: int = 1978) -> list[list[object]]:
    # Only random() is promised to give the same numbers in every version of Python.
    draw = random.Random(seed).random

    def one_of(weights: dict[str, int]) -> str:
        urn = [name for name, weight in weights.items() for _ in range(weight)]
        return urn[int(draw() * len(urn))]

    rows: list[list[object]] = []
    for number in range(count):
        month = "may" if number < count // 2 else "jun"
        region = one_of(REGIONS)
        channel = one_of(CHANNELS)
        product = one_of(PRODUCTS)
        age = 18 + int(30 * draw() + 32 * draw())
        delivery_days = 1 + int(14 * draw() * draw())

        revenue = 20 + 120 * draw() * draw()
        if product == "coats":
            revenue *= 2
        if age >= 60 and channel == "store":
            revenue *= 1.8

        chance_of_return = 0.06
        if product == "shoes" and channel == "app":
            chance_of_return = 0.45
        elif delivery_days >= 10:
            chance_of_return = 0.35
        returned = "yes" if draw() < chance_of_return else "no"

        is_lost = month == "jun" and region == "North" and channel == "web" and draw() < 0.8
        if not is_lost:
            order = [
                month,
                region,
                channel,
                product,
                age,
                delivery_days,
                f"{revenue:.2f}",
                returned,
            ]
            rows.append([len(rows) + 1, *order])
    return rows


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("orders.csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *orders()])
