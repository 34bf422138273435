"""What the detectors share: each scores single pixels, and a bag is positive if any pixel is."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from geomir import ragged
from geomir.bags import Bags
from geomir.models.base import CLASSIFICATION, BagModel, Learned
from geomir.models.calibration import calibrate
from geomir.models.encoding import beside, facts_of
from geomir.models.packing import Arrays
from geomir.models.scaling import Scaler
from geomir.spectral import Background


class Pixels(NamedTuple):
    """Prepared pixels, bag after bag."""

    values: np.ndarray
    counts: np.ndarray
    labels: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return ragged.starts_of(self.counts)

    def of(self, bags: np.ndarray) -> "Pixels":
        rows = ragged.ranges(self.starts[bags], self.counts[bags])
        return Pixels(self.values[rows], self.counts[bags], self.labels[bags])

    @property
    def positive(self) -> "Pixels":
        return self.of(self.labels == 1)

    @property
    def negative(self) -> "Pixels":
        return self.of(self.labels == 0)


@dataclass(eq=False, repr=False, kw_only=True)
class Detector(BagModel):
    """Chips come whitened by their scenes. Other bags are filled in and standardised here."""

    tasks = (CLASSIFICATION,)
    whitens: ClassVar[bool] = False
    """Whether other bags are also whitened, by the pixels of the negative ones."""

    def _learn(self, pixels: Pixels) -> Learned:
        raise NotImplementedError

    def _score(self, arrays: Arrays, pixels: np.ndarray) -> np.ndarray:
        """Score prepared pixels."""
        raise NotImplementedError

    def _fit(self, bags: Bags) -> Learned:
        arrays, features = {}, beside(bags.features[:], facts_of(bags), bags.counts)
        if bags.kind != "chips":
            arrays = Scaler.fit(features, bags.counts).arrays()
            if self.whitens:
                scaled = Pixels(_prepared(arrays, features, bags.counts), bags.counts, bags.labels)
                background = Background.of(scaled.negative.values)
                arrays |= {"centre": background.mean, "whitening": background.whitening}
        pixels = Pixels(_prepared(arrays, features, bags.counts), bags.counts, bags.labels)
        learned, notes, _ = self._learn(pixels)
        if "whitening" in arrays:
            learned["signature"] = background.colour(learned["signature"])
        return Learned(arrays | learned, notes)

    def _predict(self, bags: Bags) -> np.ndarray:
        features = beside(bags.features[:], facts_of(bags), bags.counts)
        return self._log_odds(_prepared(self.arrays_, features, bags.counts), bags.counts)

    def _log_odds(self, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _score_pixels(self, pixels: np.ndarray, facts: np.ndarray) -> np.ndarray:
        prepared = _prepared(self.arrays_, beside(pixels, facts), np.ones(len(pixels), int))
        return self._score(self.arrays_, prepared)


@dataclass(eq=False, repr=False, kw_only=True)
class SignatureDetector(Detector):
    """Learns directions in whitened space. A bag is as positive as its best pixel."""

    whitens = True

    def _directions(self, pixels: Pixels) -> np.ndarray:
        raise NotImplementedError

    def _learn(self, pixels: Pixels) -> Learned:
        directions = self._directions(pixels).astype(np.float32)
        arrays = {"directions": directions, "signature": directions}
        best = np.maximum.reduceat(self._score(arrays, pixels.values), pixels.starts)
        return Learned(arrays | {"odds": calibrate(best, pixels.labels)})

    def _log_odds(self, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        best = np.maximum.reduceat(self._score(self.arrays_, pixels), ragged.starts_of(counts))
        return np.polyval(self.arrays_["odds"], best)


def _prepared(arrays: Arrays, features: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if "gappy" in arrays:
        features = Scaler.from_arrays(arrays)(features, counts)
    if "whitening" in arrays:
        features = ((features - arrays["centre"]) @ arrays["whitening"]).astype(np.float32)
    return features
