"""Write generated rows to stdout: a noisy ring inside a disc, which no straight line can part.

python sample_data/generate.py 200000 > large.csv
"""

import argparse
import math
import random


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("--format", choices=["csv", "libsvm"], default="csv")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generator = random.Random(arguments.seed)
    if arguments.format == "csv":
        print("x1,x2,label")
    for _ in range(arguments.rows):
        x1, x2 = generator.uniform(-2, 2), generator.uniform(-2, 2)
        in_ring = 0.8 < math.hypot(x1, x2) + generator.gauss(0, 0.06) < 1.7
        if arguments.format == "csv":
            print(f"{x1:.4f},{x2:.4f},{'ring' if in_ring else 'ground'}")
        else:
            print(f"{1 if in_ring else -1} 1:{x1:.4f} 2:{x2:.4f}")


if __name__ == "__main__":
    main()
