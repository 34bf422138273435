"""Bag accuracy on the five classic multiple-instance sets, by 3 times 10-fold validation.

    python benchmarks/classics.py DATA [MODEL...]

DATA holds musk1.npz, musk2.npz, fox.npz, tiger.npz and elephant.npz.
"""

import sys
from pathlib import Path

import pandas as pd

import geomir

SETS = "musk1", "musk2", "fox", "tiger", "elephant"
MODELS = ["auto", "gaussian-process", "kernel-mean", "boosted", "noisy-or"]


def main(data: Path, models: list[str]) -> None:
    columns = {}
    for name in SETS:
        result = geomir.evaluate(
            geomir.bag_table(data / f"{name}.npz"), models, folds=10, repeats=3
        )
        columns[name] = 100 * result.metrics.set_index("model")["accuracy"]
    table = pd.DataFrame(columns)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or MODELS)
