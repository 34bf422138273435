"""Folds within the training bags, for a model's own choices."""

import numpy as np

from geomir.bags import Bags
from geomir.validation.folds import Folds

_FOLDS = 5


def inner_groups(bags: Bags) -> np.ndarray:
    """Number the bags by place, or one by one if there are too few places to judge by."""
    places = np.unique(Folds("place").groups(bags), return_inverse=True)[1]
    return places if places.max() + 1 >= _FOLDS else np.arange(len(bags))


def inner_folds(bags: Bags, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split as `inner_groups` does, or give no folds if any would be left too little to learn."""
    for by in ("place", "random")[int(inner_groups(bags).max() + 1 == len(bags)) :]:
        splits = list(Folds(by, _FOLDS, seed).split(bags)) if len(bags) > 1 else []
        taught = (np.unique(bags.labels[train], return_counts=True)[1] for train, _ in splits)
        # Two labels at least, and if they are classes, two bags of each.
        if all(len(counts) > 2 or (len(counts) == 2 and counts.min() > 1) for counts in taught):
            return splits
    return []
