"""Write the two generated files that docs/lecture.md uses, margin.csv and spam.csv, into the current folder.

cd sample_data && python generate_lecture.py
"""

import random
from pathlib import Path

COMMON = "the a to you your for and is on this we please today now with"
SPAM = "click free winner prize offer cash guaranteed cheap claim unsubscribe bonus urgent"
HAM = "meeting thanks report lunch agenda notes draft review tomorrow project schedule attached"


def margin(generator: random.Random) -> list[str]:
    """Two clouds with a wide gap, and one stray that a line can reach only by giving up the gap."""
    rows = [
        f"{generator.gauss(centre, 0.4):.2f},{generator.gauss(centre, 0.4):.2f},{label}"
        for centre, label in [(1.5, "no"), (3.5, "yes")] * 20
    ]
    return ["x1,x2,label", *rows, "0.60,2.90,yes"]


def spam(generator: random.Random) -> list[str]:
    """Bags of words. Each kind leans to its own list, the earlier words most, and borrows from the other's."""
    rows = ["label,message"]
    for _ in range(200):
        label, own, other = ("spam", SPAM, HAM) if generator.random() < 0.4 else ("ham", HAM, SPAM)
        lists = generator.choices([COMMON, own, other], [5, 4, 0.7], k=generator.randint(7, 12))
        words = [generator.choices(text.split(), range(len(text.split()), 0, -1))[0] for text in lists]
        rows.append(f"{label},{' '.join(words)}")
    return rows


if __name__ == "__main__":
    for make in (margin, spam):
        Path(f"{make.__name__}.csv").write_text("\n".join(make(random.Random(0))) + "\n")
