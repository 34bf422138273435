"""The places that stand out in an image of scores."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

REACH = 2
"""A peak is the highest pixel within this many rows and columns."""

_ROWS_AT_ONCE = 64


class Peaks(NamedTuple):
    """Highest first, and equal ones in reading order."""

    row: np.ndarray
    col: np.ndarray
    score: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Peaks":
        return Peaks(*(part[which] for part in self))


class PeakFinder:
    """Takes an image a few rows at a time. NaN is never a peak."""

    def __init__(self) -> None:
        self._found: list[tuple[np.ndarray, ...]] = []
        self._held: list[np.ndarray] = []
        self._top = self._done = 0

    def add(self, strip: np.ndarray) -> None:
        self._held.append(np.where(np.isnan(strip), -np.inf, strip))
        if sum(map(len, self._held)) >= _ROWS_AT_ONCE:
            self._settle(unsure=REACH)

    def peaks(self) -> Peaks:
        self._settle(unsure=0)
        peaks = Peaks(*map(np.concatenate, zip(*self._found, strict=True)))
        return peaks.take(np.argsort(-peaks.score, kind="stable"))

    def _settle(self, unsure: int) -> None:
        """Find the peaks in all but the last rows, which a higher pixel may yet follow."""
        scores = np.concatenate(self._held)
        settled = len(scores) - unsure
        row, col = np.argwhere(_is_peak(scores)[self._done : settled]).T.astype(np.int32)
        row += self._done
        self._found.append((self._top + row, col, scores[row, col]))
        kept = max(0, settled - 2 * REACH)
        self._held, self._top, self._done = [scores[kept:]], self._top + kept, settled - kept


def find_peaks(strips: Iterable[np.ndarray]) -> Peaks:
    finder = PeakFinder()
    for strip in strips:
        finder.add(strip)
    return finder.peaks()


def _is_peak(scores: np.ndarray) -> np.ndarray:
    """Of maxima that tie within reach of each other, only the first counts."""
    side, widened = 2 * REACH + 1, np.pad(scores, REACH, constant_values=-np.inf)
    for axis, size in enumerate(scores.shape):
        # A few shifted copies are several times as fast as SciPy's maximum filter.
        shifted = (widened[(slice(None),) * axis + (slice(n, n + size),)] for n in range(side))
        widened = reduce(np.maximum, shifted)
    highest = (scores == widened) & (scores > -np.inf)
    row, col = np.nonzero(highest)
    padded = np.pad(highest, REACH)
    for down, across in list(np.ndindex(side, side))[: side * side // 2]:
        later = padded[row + down, col + across]
        highest[row[later], col[later]] = False
    return highest
