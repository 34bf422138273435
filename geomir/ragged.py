"""Arithmetic on runs of rows in one flat array."""

from collections.abc import Iterator

import numpy as np


def starts_of(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join ``arange(start, start + count)`` for every run."""
    return np.repeat(starts - starts_of(counts), counts) + np.arange(counts.sum())


def runs(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the start and length of each run of equal numbers."""
    first = np.ones(len(owners), bool)
    first[1:] = owners[1:] != owners[:-1]
    starts = np.flatnonzero(first)
    return starts, np.diff(starts, append=len(owners))


def groups(numbers: np.ndarray) -> list[np.ndarray]:
    """Give the positions of each distinct number, from the lowest number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, runs(numbers[order])[0][1:]) if len(order) else []


def take(values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """Give ``values[rows]``, walking memory in order even if it lies feature by feature."""
    if isinstance(rows, slice):
        return values[rows]
    return values.T.take(rows, axis=-1).T if values.flags.f_contiguous else values.take(rows, 0)


def means(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average each run of rows, ignoring NaN. A run with nothing else gives NaN."""
    known, starts = ~np.isnan(values), starts_of(counts)
    totals = np.add.reduceat(np.where(known, values, 0), starts, dtype=float)
    with np.errstate(invalid="ignore"):
        return totals / np.add.reduceat(known, starts, dtype=int)


def argmax(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give the row of the first highest value in each run."""
    starts = starts_of(counts)
    highest = np.flatnonzero(values == np.repeat(np.maximum.reduceat(values, starts), counts))
    return highest[np.searchsorted(highest, starts)]


def alike(counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length of run, give those runs, and their rows as ``(run, row)``."""
    starts = starts_of(counts)
    for own in groups(counts):
        yield own, starts[own, None] + np.arange(counts[own[0]])


def quantiles(values: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give ``(run, quantile, ...)``, interpolating as NumPy does. There must be no NaN."""
    found = np.empty((len(counts), len(shares), *values.shape[1:]))
    for own, rows in alike(counts):
        ordered, at = np.sort(np.moveaxis(values[rows], 1, -1)), shares * (rows.shape[1] - 1)
        below, above = ordered[..., np.floor(at).astype(int)], ordered[..., np.ceil(at).astype(int)]
        found[own] = np.moveaxis(below + (above - below) * (at % 1), -1, 1)
    return found


def medians(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return quantiles(values, counts, np.array([0.5]))[:, 0]


def softmax(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Turn each run's logarithms into weights that add up to 1."""
    starts = starts_of(counts)
    weights = np.exp(values - np.repeat(np.maximum.reduceat(values, starts), counts))
    return weights / np.repeat(np.add.reduceat(weights, starts), counts)
