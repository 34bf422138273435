"""Boosted trees, fitted by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from geomir import ragged

_DEPTH = 8
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Trees:
    """The nodes of all the trees, end to end. A leaf is both of its own children."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """``(node, 2)``: where to go if the feature is at most the threshold, and if it is above."""
    value: np.ndarray
    baseline: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        labels: np.ndarray,
        *,
        trees: int,
        seed: int,
        classes: bool = False,
    ) -> "Trees":
        """Fit to numbers, or to the log odds of classes. More trees each take a smaller step."""
        fitted = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
            max_iter=trees,
            learning_rate=min(12 / trees, 0.5),
            max_depth=_DEPTH,
            min_samples_leaf=int(np.clip(len(labels) // 20, 2, 20)),
            max_features=0.3 if inputs.shape[1] > 20 else 1.0,
            max_bins=127,
            early_stopping=False,
            random_state=seed % 2**32,
        ).fit(inputs, labels)
        return cls.of(fitted)

    @classmethod
    def of(cls, fitted: HistGradientBoostingRegressor) -> "Trees":
        each = [tree.nodes for (tree,) in fitted._predictors]
        nodes, sizes = np.concatenate(each), np.array([len(own) for own in each])
        roots = ragged.starts_of(sizes)
        children = (
            np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
        )
        children = np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children)
        feature, threshold, value = (
            nodes[key].copy() for key in ("feature_idx", "num_threshold", "value")
        )
        return cls(roots, feature, threshold, children, value, fitted._baseline_prediction.ravel())

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        totals = np.empty(len(inputs))
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = inputs[start : start + _ROWS_AT_ONCE]
            firsts, nodes = np.arange(len(rows))[:, None] * rows.shape[1], self.roots[None]
            for _ in range(_DEPTH):
                above = rows.take(firsts + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + above)
            totals[start : start + len(rows)] = self.value.take(nodes).sum(axis=1)
        return self.baseline + totals
