"""Describing each bag by one row of numbers."""

import numpy as np

from geomir import ragged

_QUANTILES = np.array([0, 0.1, 0.5, 0.9, 1])


def statistics(pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give each feature's mean, its least and greatest values, and three quantiles between."""
    described = [
        ragged.means(pixels, counts)[:, None],
        ragged.quantiles(pixels, counts, _QUANTILES),
    ]
    return np.concatenate(described, axis=1).reshape(len(counts), -1)


def squared_distances(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = vectors @ (-2 * others.T)
    distances += np.vecdot(vectors, vectors)[:, None]
    distances += np.vecdot(others, others)
    return np.maximum(distances, 0, out=distances)
