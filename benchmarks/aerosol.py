"""`auto` against attention as its authors train it, on simulated aerosol with 5 sites held out.

    python benchmarks/aerosol.py [auto|attention|authors]...

The authors' settings take about a quarter of an hour for each seed.
"""

import sys
import time

import numpy as np
import studies

from geomir.models import Attention, Auto
from geomir.validation import Folds

SEEDS = 101, 102
"""No default was tried on these."""
AUTHORS = {"width": 256, "layers": 1, "steps": 2, "scoring": "dot", "learning_rate": 2e-5}
AUTHORS |= {"weight_decay": 0, "batch_size": 1, "epochs": 500, "patience": 500}
MODELS = {"auto": Auto(), "attention": Attention(), "authors": Attention(**AUTHORS)}

for seed in SEEDS:
    bags = studies.aerosol(seed)
    train, test = (bags[own] for own in next(Folds().split(bags)))
    for name in sys.argv[1:] or MODELS:
        start = time.perf_counter()
        errors = MODELS[name].fit(train).predict(test) - test.labels
        rmse, seconds = np.sqrt(np.mean(errors**2)), time.perf_counter() - start
        print(
            f"seed {seed}, {len(train)} bags, {name}: RMSE {rmse:.4f}, {seconds:.0f} s", flush=True
        )
