"""Going through a cube window by window, so that memory does not grow with its length."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import groupby, starmap
from operator import add
from typing import Any, Protocol

import numpy as np

from geomir import ragged
from geomir.spectral.background import Background
from geomir.spectral.devices import Device

FILLS = -9999, -32768
"""Never measurements, whether or not a file declares them."""
LARGEST = 1e30

_WINDOW_VALUES = 1 << 21
_VIEW_VALUES = 1 << 23
"""A window of an array is no copy, and so can be larger."""
_SAMPLED_ROWS = 5
_TELLING_PIXELS = 100
"""A band that is zero in so many pixels that have data has been blanked."""

Window = tuple[slice, slice]
Strips = Iterator[np.ndarray]
"""The rows of an image as wide as the cube, a few at a time, from the top down."""


class Cube(Protocol):
    """A ``(row, column, band)`` array, or anything that reads windows of one.

    It may have a `block`: the rows and columns that it is cheapest to read together.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: Any, /) -> np.ndarray: ...


def usable(pixels: np.ndarray) -> np.ndarray:
    """Find the spectra that are whole. One of only zeros is the fill around a flight line."""
    whole = pixels[..., 0] != 0 if pixels.shape[-1] > 1 else np.ones(pixels.shape[:-1], bool)
    whole[~whole] = pixels[~whole].any(axis=-1)
    if pixels.size and not max(FILLS) < float(pixels.min()) <= float(pixels.max()) < LARGEST:
        whole &= ~_missing(pixels).any(axis=-1)
    return whole


def sample(cube: Cube) -> np.ndarray:
    """Read a few runs of pixels, spread along the cube's diagonal."""
    (height, width, _), wide, runs = cube.shape, windows(cube)[0][1].stop, []
    for share in (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS:
        row, left = int(share * height), int(share * width) // wide * wide
        runs.append(cube[row : row + 1, left : min(left + wide, width)][0])
    return np.concatenate(runs)


def live_bands(pixels: np.ndarray) -> np.ndarray:
    """Find the bands that most of some pixels have. A dead one would leave no spectrum whole."""
    missing = _missing(pixels)
    seen = (~missing & (pixels != 0)).any(axis=1)
    zeroed = ~pixels[seen].any(axis=0) & (seen.sum() >= _TELLING_PIXELS)
    return (2 * missing[seen].sum(axis=0) <= seen.sum()) & ~zeroed


def _missing(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values) < np.float32(LARGEST)) | (values == FILLS[0]) | (values == FILLS[1])


def windows(cube: Cube, shape: tuple[int, int] | None = None) -> list[Window]:
    """Cover a cube in reading order: with windows of `shape`, or else of its whole blocks."""
    height, width, bands = cube.shape
    if shape is None:
        tall, wide = getattr(cube, "block", (1, width))
        values = _VIEW_VALUES if isinstance(cube, np.ndarray) else _WINDOW_VALUES
        # Even a small cube is cut in two, for a second core.
        blocks = max(1, min(values // bands, -(-height // 2) * width) // (tall * wide))
        across = -(-width // wide)
        shape = tall * max(1, blocks // across), wide * min(blocks, across)
    return [
        (slice(top, min(top + shape[0], height)), slice(left, min(left + shape[1], width)))
        for top in range(0, height, shape[0])
        for left in range(0, width, shape[1])
    ]


@dataclass(frozen=True)
class Scanner:
    """Where the work on a cube's windows is done."""

    device: Device = field(default_factory=Device)
    run: Callable[[Callable[..., Any], list[Any]], Iterable[Any]] = starmap
    """Calls a task on each of some lists of arguments, and gives the results in order."""

    def background(self, cube: Cube) -> Background:
        task = partial(self.device.fitting, _measure, cube, self.device)
        return reduce(add, self.run(task, windows(cube)))

    def strips(self, task: Callable[[slice, slice], np.ndarray], cover: list[Window]) -> Strips:
        """Join what a task makes of each window into strips."""
        results = zip(cover, self.run(partial(self.device.fitting, task), cover), strict=True)
        for _, strip in groupby(results, lambda result: result[0][0]):
            yield np.concatenate([values for _, values in strip], axis=1)

    def gather(self, cube: Cube, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Read scattered pixels, opening each window once."""
        cover = windows(cube)
        tall, wide = (side.stop for side in cover[0])
        groups = ragged.groups(rows // tall * len(cover) + cols // wide)
        pixels = np.empty((len(rows), cube.shape[2]), np.float32)
        reads = self.run(partial(_pick, cube), [(rows[own], cols[own]) for own in groups])
        for own, values in zip(groups, reads, strict=True):
            pixels[own] = values
        return pixels


def score_window(
    cube: Cube,
    background: Background,
    score: Callable[[np.ndarray], np.ndarray],
    rows: slice,
    cols: slice,
) -> np.ndarray:
    """Score the usable pixels, which `score` gets as ``(pixel, band)``. The rest are NaN."""
    block = cube[rows, cols]
    without_fill = background.pixels == cube.shape[0] * cube.shape[1]
    whole = np.ones(block.shape[:2], bool) if without_fill else usable(block)
    values = score(_pixels(block, whole))
    scores = np.full((*whole.shape, *values.shape[1:]), np.nan, np.float32)
    scores[whole] = values
    return scores


def _pixels(block: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return block.reshape(-1, block.shape[2]) if whole.all() else block[whole]


def _measure(cube: Cube, device: Device, rows: slice, cols: slice) -> Background:
    block = cube[rows, cols]
    return Background.of(_pixels(block, usable(block)), device)


def _pick(cube: Cube, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    top, left = int(rows.min()), int(cols.min())
    return cube[top : int(rows.max()) + 1, left : int(cols.max()) + 1][rows - top, cols - left]
