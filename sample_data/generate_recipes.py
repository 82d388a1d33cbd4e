"""Write the generated tables that docs/recipes.md uses, into the current folder."""

import csv
import math
import random
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

Row = dict[str, object]


def customers(chance: random.Random, count: int = 800) -> Iterator[Row]:
    """About one in seven leaves: mostly new customers on monthly contracts."""
    for number in range(1, count + 1):
        contract, tenure = chance.choice(["monthly", "yearly"]), chance.randint(1, 60)
        log_odds = -1.5 + 2.5 * (contract == "monthly") - 0.08 * tenure
        yield {
            "customer": f"C{number:04}",
            "contract": contract,
            "tenure": tenure,
            "charge": f"{chance.uniform(20, 90):.2f}",
            "churn": "yes" if chance.random() < 1 / (1 + math.exp(-log_odds)) else "no",
        }


def days(chance: random.Random, count: int = 400) -> Iterator[Row]:
    """Sales follow the weather and the weekend, and warm days vary more."""
    for number in range(count):
        day = date(2023, 1, 1) + timedelta(number)
        warmth = 15 - 10 * math.cos(2 * math.pi * number / 365) + chance.gauss(0, 3)
        usual = 50 + 6 * warmth + 40 * (day.weekday() >= 5)
        yield {"day": day, "temperature": f"{warmth:.1f}", "sales": round(usual * chance.gauss(1, 0.08))}


def visits(chance: random.Random, patients: int = 60) -> Iterator[Row]:
    """Five visits each. Height tells patients apart, and says nothing of their illness."""
    for number in range(1, patients + 1):
        is_ill = number % 2 == 0
        height, pressure = chance.gauss(170, 9), chance.gauss(120 + 18 * is_ill, 10)
        for _ in range(5):
            yield {
                "patient": f"P{number:02}",
                "height": f"{height + chance.gauss(0, 0.3):.1f}",
                "pressure": f"{pressure + chance.gauss(0, 2):.0f}",
                "ill": "yes" if is_ill else "no",
            }


def write(name: str, rows: Iterable[Row]) -> None:
    table = list(rows)
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(table)


if __name__ == "__main__":
    for name, make in {"churn.csv": customers, "sales.csv": days, "visits.csv": visits}.items():
        write(name, make(random.Random(0)))
