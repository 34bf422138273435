"""MI-SMF (Zare, Jiao and Glenn, 2018): the signature that some pixel of each positive bag has."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.models.detector import Pixels, SignatureDetector
from geomir.models.packing import Arrays
from geomir.spectral.filters import matched_filter, unit

_STARTS = 2048
"""The most pixels that are tried as a first signature."""
_JUDGING_PIXELS = 8192
_ROUNDS = 50


@dataclass(eq=False, repr=False, kw_only=True)
class MiSmf(SignatureDetector):
    """Maximises the positive bags' best matched-filter scores, less the negative bags' mean."""

    name = "mi-smf"

    materials: Annotated[int, Field(gt=0, le=16)] = 1
    """How many signatures to learn, for targets of several kinds."""
    breadth: Annotated[float, Field(ge=0, le=100)] = 0
    """How much of the mean of its positive bags is added to a signature, for large targets."""

    def _compared(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def parts(self, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
        """Give the signatures, and for each the mean direction of the bags that match it best."""
        compared, positive = pixels._replace(values=self._compared(pixels.values)), pixels.positive
        signatures, _, kind = select(compared, self.materials, self.random_state)
        sums = np.add.reduceat(positive.values, positive.starts)
        return signatures, unit((kind == np.arange(len(signatures))[:, None]) @ sums)

    def _directions(self, pixels: Pixels) -> np.ndarray:
        return broadened(*self.parts(pixels), self.breadth)

    def _score(self, arrays: Arrays, pixels: np.ndarray) -> np.ndarray:
        return matched_filter(pixels, arrays["directions"])


def broadened(signatures: np.ndarray, means: np.ndarray, breadth: float) -> np.ndarray:
    return unit(signatures + breadth * means).astype(np.float32)


def select(pixels: Pixels, materials: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give signatures, and each positive bag's best pixel with the signature that it matches.

    Each new signature starts from the pixel that adds most to the objective. All of them are then
    refitted to the pixels that they select, until the selection repeats.
    """
    rng, positive, negative = np.random.default_rng(seed), pixels.positive, pixels.negative
    away = ragged.means(negative.values, negative.counts).mean(axis=0).astype(np.float32)
    order = rng.permutation(len(positive.counts))
    judges = positive.of(order[ragged.starts_of(positive.counts[order]) < _JUDGING_PIXELS])
    starts = unit(judges.values[_likely_starts(judges, rng)])
    matches = np.stack([(bag @ starts.T).max(axis=0) for bag in _runs(judges)])
    directions = starts[:0]
    for number in range(1, materials + 1):
        so_far = (judges.values @ directions.T).max(axis=1, initial=-np.inf)
        gains = np.maximum(matches, np.maximum.reduceat(so_far, judges.starts)[:, None])
        start = starts[(gains.mean(axis=0) - starts @ away / number).argmax()]
        directions, rows = np.vstack([directions, start]), np.empty(0, int)
        for _ in range(_ROUNDS):
            scores = positive.values @ directions.T
            before, rows = rows, ragged.argmax(scores.max(axis=1), positive.counts)
            # A signature that no bag selects is dropped.
            used, kind = np.unique(scores[rows].argmax(axis=1), return_inverse=True)
            means = [positive.values[rows[kind == own]].mean(axis=0) for own in range(len(used))]
            directions = unit(np.array(means) - away)
            if np.array_equal(before, rows):
                break
    return directions, positive.values[rows], kind


def _likely_starts(bags: Pixels, rng: np.random.Generator) -> np.ndarray:
    """Choose each bag's most unusual pixel, and others at random."""
    unusual = ragged.argmax(np.vecdot(bags.values, bags.values), bags.counts)
    return np.union1d(unusual[:_STARTS], rng.permutation(len(bags.values))[:_STARTS])


def _runs(bags: Pixels) -> list[np.ndarray]:
    return np.split(bags.values, bags.starts[1:])
