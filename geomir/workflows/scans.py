"""Scoring the pixels of one scene, by RX or by models, everywhere or in areas of interest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from geomir.readers.stored import Band, read_together
from geomir.sampling.chips import squares
from geomir.sampling.cubes import SceneCube
from geomir.spectral import Background, Scanner
from geomir.spectral.peaks import find_peaks
from geomir.spectral.rx import Ring, rx_strips
from geomir.spectral.scanning import Strips, score_window, windows

if TYPE_CHECKING:
    from geomir.models.base import BagModel

_PIXELS_AT_ONCE = 8192


@dataclass(frozen=True)
class Scan:
    cube: SceneCube
    background: Background
    scanner: Scanner
    areas: np.ndarray | None = None
    """The only pixels to score, as sorted positions in the flattened scene."""

    def prescreened(self, ring: Ring | None, top: int, radius: int) -> "Scan":
        """Keep to the chips at RX's highest peaks."""
        peaks = find_peaks(self.by_rx(ring)).take(slice(top))
        _, rows, cols = squares(peaks.row, peaks.col, radius, self.cube.shape)
        return replace(self, areas=np.unique(rows * self.cube.shape[1] + cols))

    def by_rx(self, ring: Ring | None) -> Strips:
        top = 0
        for strip in rx_strips(self.cube, self.background, self.scanner, ring):
            yield np.where(self._wanted(slice(top, top := top + len(strip))), strip, np.nan)

    def by_models(self, models: "Sequence[BagModel]") -> Strips:
        """Give strips of ``(row, column, model)``."""
        score = partial(_whitened_scores, models, self.background)
        return self.scanner.strips(partial(self._window, score, len(models)), windows(self.cube))

    def imagery(self) -> tuple[str, Strips]:
        """Give the name and the values of the middle band, as it was measured."""
        name = self.cube.names[len(self.cube.names) // 2]
        read = partial(_one_band, self.cube.scene.encoding["bands"][name])
        return name, self.scanner.strips(read, windows(self.cube))

    def _window(
        self, score: Callable[[np.ndarray], np.ndarray], layers: int, rows: slice, cols: slice
    ) -> np.ndarray:
        wanted = self._wanted(rows)[:, cols, None]
        scores = (
            score_window(self.cube, self.background, score, rows, cols)
            if wanted.any()
            else np.zeros(layers, "f4")
        )
        return np.where(wanted, scores, np.nan)

    def _wanted(self, rows: slice) -> np.ndarray:
        width = self.cube.shape[1]
        wanted = np.full((rows.stop - rows.start, width), self.areas is None)
        if self.areas is not None:
            first, last = np.searchsorted(self.areas, [rows.start * width, rows.stop * width])
            wanted.flat[self.areas[first:last] - rows.start * width] = True
        return wanted


def _one_band(band: Band, rows: slice, cols: slice) -> np.ndarray:
    return read_together([band], rows, cols)[0]


def _whitened_scores(
    models: "Sequence[BagModel]", background: Background, pixels: np.ndarray
) -> np.ndarray:
    scores = np.empty((len(pixels), len(models)), np.float32)
    for start in range(0, len(pixels), _PIXELS_AT_ONCE):
        white = background.whiten(pixels[start : start + _PIXELS_AT_ONCE])
        for column, model in enumerate(models):
            scores[start : start + _PIXELS_AT_ONCE, column] = model.score_pixels(white)
    return scores
