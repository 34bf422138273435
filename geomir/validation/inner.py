"""Folds within the training bags, for a model's own choices."""

import numpy as np

from geomir.bags import Bags
from geomir.errors import InputError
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
        if all(can_teach(bags, train) for train, _ in splits):
            return splits
    return []


def can_teach(bags: Bags, train: np.ndarray) -> bool:
    """Tell whether there are two bags to learn from, or if they have classes, two of each."""
    positives = bags.labels[train].sum()
    return (min(positives, len(train) - positives) if bags.has_classes else len(train)) > 1


def set_aside(bags: Bags, share: float, seed: int, turn: int = 0) -> np.ndarray:
    """Mark some places to judge by, or some bags if places are few. Each `turn` marks others.

    Bags that came marked in a ``validation`` column are those.
    """
    if "validation" in bags.table:
        return bags.table["validation"].to_numpy(bool)
    if len(bags) < 2:
        raise InputError("One bag is too few to train this model. Add labels or rasters.")
    by = "place" if len(set(Folds("place").groups(bags))) > 2 else "random"
    folds = Folds(by, round(1 / share), seed).assign(bags)
    # The fold nearest to the wanted size comes first, so one large place cannot take most bags.
    order = np.argsort(np.abs(np.bincount(folds) - share * len(bags)), kind="stable")
    return folds == order[turn % len(order)]
