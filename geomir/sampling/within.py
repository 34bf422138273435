"""Gathering a season's pixels within outlines: the one path for zones and for their maps.

Pixels are chosen before they are read, so each date is decoded once and only a sample is kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from geomir import journal, ragged
from geomir.bags import Recipe
from geomir.progress import track
from geomir.sampling import crop_mask
from geomir.sampling.engine import in_threads
from geomir.sampling.grid import Grid
from geomir.sampling.haul import NO_DATA, USABLE, Haul, held
from geomir.sampling.mosaic import Tile, read_slot
from geomir.sampling.sample import Members, Picks, Sample, lowest, pick
from geomir.sampling.scanlines import Runs
from geomir.sampling.seasons import Stack

_MASK_FATES = ("not crop", "outside the crop mask")
_SPARE = 4
"""How many times the sample is read, in case some pixels turn out to have no data."""
_PIXELS_PER_WINDOW = 7_000_000
"""Divided among the bands. Each worker holds one date of a window."""
_VALUES_PER_WINDOW = {"sampled": 24_000_000, "all": 160_000_000}
_SMALLEST_SPLIT = 512 * 512
"""Below this, opening the files again costs more than decoding what is not needed."""
_POSITIONS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Gatherer:
    """Reads one season for any outlines."""

    grid: Grid
    stack: Stack
    recipe: Recipe
    masks: Sequence[Tile] = ()

    def hauls(self, runs: Runs, keys: np.ndarray) -> Iterator[Haul]:
        """Yield the owners of `runs` as each is complete. `keys`, by owner, seed their samples."""
        windows = self.windows(runs)
        return self.completed(windows, (self.gather(some, keys) for some in windows))

    def windows(self, runs: Runs) -> list[Runs]:
        return list(self._windows(runs)) if len(runs) else []

    def completed(self, windows: Sequence[Runs], hauls: Iterator[Haul]) -> Iterator[Haul]:
        """Take the next haul for each window, and join the owners that lie in several."""
        owners = [some.totals()[0] for some in windows]
        waiting = np.bincount(np.concatenate([np.empty(0, int), *owners]))
        unfinished: list[Haul] = []
        for here, haul in zip(owners, hauls, strict=False):
            waiting[here] -= 1
            parts = [*unfinished, haul]
            done = [waiting[part.owners] == 0 for part in parts]
            pairs = list(zip(parts, done, strict=True))
            unfinished = [part.only(~own) for part, own in pairs if not own.all()]
            if finished := [part.only(own) for part, own in pairs if own.any()]:
                yield Haul.merge(finished, self.recipe)

    @cached_property
    def stamp(self) -> str | None:
        """Give what changes if anything that it reads does, or None if there is no telling."""
        groups = [*self.stack.slots, self.masks]
        stamps = [[tile.scene.encoding.get("stamp") for tile in group] for group in groups]
        return journal.digest(stamps, self.grid, self.recipe) if all(map(all, stamps)) else None

    @property
    def in_memory(self) -> bool:
        return any(own.scene.encoding.get("in_memory") for own in (*self.stack.tiles, *self.masks))

    def _windows(self, runs: Runs) -> Iterator[Runs]:
        """Halve the work, between blocks, until it fits in memory and most of it is wanted."""
        rows, cols = runs.bounds()
        first, size, area = self.stack.tiles[0], held(self.recipe), len(rows) * len(cols)
        counts = runs.totals()[1]
        values = np.minimum(counts, _SPARE * size if size else counts).sum()
        values *= len(self.recipe.feature_names) + 12  # Positions and numbers take as much as 12.
        large = area * len(self.recipe.features) > _PIXELS_PER_WINDOW
        large |= values > _VALUES_PER_WINDOW["sampled" if size else "all"]
        height, width = first.block
        blocks = (runs.row - first.grid.rows.start) // height * (1 << 32) + runs.start // width
        touched = max(len(np.unique(blocks)) * height * width, counts.sum())
        sparse = area > max(3 * touched, _SMALLEST_SPLIT)
        cuts = (
            _middle(rows, first.grid.rows.start, height),
            _middle(cols, first.grid.cols.start, width),
        )
        if large and cuts == (None, None):
            cuts = _middle(rows, 0, 1), None
        if not (large or sparse) or cuts == (None, None):
            yield runs
            return
        if cuts[1] is None or (cuts[0] is not None and len(rows) >= len(cols)):
            halves = [(rows[: cuts[0]], cols), (rows[cuts[0] :], cols)]
        else:
            halves = [(rows, cols[: cuts[1]]), (rows, cols[cuts[1] :])]
        for half in halves:
            yield from self._windows(runs.within(*half))

    def gather(self, runs: Runs, keys: np.ndarray) -> Haul:
        window, size = self.grid.cut(*runs.bounds()), held(self.recipe)
        owners, pixels = runs.totals()
        census, allowed = pd.DataFrame(index=owners), None
        if self.masks:
            fates = crop_mask.outside(self.masks, window, runs, self.recipe)
            for code, fate in enumerate(_MASK_FATES, start=1):
                census[fate] = runs.count(window, fates == code)
            allowed = fates == 0

        def choose(some: Runs, among: np.ndarray | None, size: int | None) -> Picks:
            members = _only(some.members(window), among)
            return pick(members, partial(_pixel_keys, window), keys, size)

        picks = choose(runs, allowed, size and _SPARE * size)
        features, empty = self._read(window, picks.pixel)
        census[NO_DATA] = runs.count(window, empty if allowed is None else empty & allowed)
        census[USABLE] = pixels - census.sum(axis=1)
        kept = np.flatnonzero(~empty[picks.pixel])
        if size:
            kept = kept[lowest(picks.owner[kept], picks.draw[kept], size)]
        if len(kept) < len(picks.pixel):
            picks, features = picks.take(kept), ragged.take(features, kept)
        parts = [self._sample(window, picks, features)]

        # Where most pixels had no data, the spare ones ran out. Now it is known which have some.
        got = (
            np.bincount(np.searchsorted(owners, picks.owner), minlength=len(owners)) if size else 0
        )
        if size and (short := got < np.minimum(census[USABLE].to_numpy(), size)).any():
            again = runs.take(np.isin(runs.owner, owners[short]))
            picks = choose(again, ~empty if allowed is None else ~empty & allowed, size)
            parts.append(
                self._sample(window, picks, self._read(window, picks.pixel, whole=False)[0])
            )
        return Haul(census, Sample.merge(parts, size))

    def _read(
        self, window: Grid, pixels: np.ndarray, whole: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give some pixels' features, and where in the window no date has a measurement."""
        if not whole:
            rows, cols = np.divmod(pixels, len(window.cols))
            top, left = rows.min(), cols.min()
            window = window.cut(
                window.rows[top : rows.max() + 1], window.cols[left : cols.max() + 1]
            )
            pixels = (rows - top) * len(window.cols) + cols - left
        bands, slots = self.recipe.band_names, self.stack.slots
        features = np.empty((len(bands), len(slots), len(pixels)), np.float32)
        empty = np.packbits(np.ones(window.size, bool))
        tasks = ((tiles, bands, window, pixels, features[:, n]) for n, tiles in enumerate(slots))
        results = in_threads(read_slot, tasks if len(pixels) else (), per_worker=8)
        for blank in track(results, "Reading dates", len(slots)):
            empty &= blank
        return features.reshape(len(bands) * len(slots), -1).T, np.unpackbits(
            empty, count=window.size
        ).view(bool)

    def _sample(self, window: Grid, picks: Picks, features: np.ndarray) -> Sample:
        firsts = range(0, len(picks.pixel) + 1, _POSITIONS_AT_ONCE)
        tasks = ((picks.pixel[first : first + _POSITIONS_AT_ONCE],) for first in firsts)
        lon, lat = map(np.concatenate, zip(*in_threads(window.positions, tasks, 64), strict=True))
        return Sample(picks.owner, picks.draw, features, lon, lat)


def _middle(span: range, origin: int, block: int) -> int | None:
    """Give the place in a span of the edge between blocks that is nearest to its middle."""
    first, last = (span.start - origin) // block + 1, (span.stop - 1 - origin) // block
    return (first + last + 1) // 2 * block + origin - span.start if first <= last else None


def _only(batches: Iterable[Members], among: np.ndarray | None) -> Iterator[Members]:
    for members in batches:
        chosen = slice(None) if among is None else among[members.pixel]
        yield Members(members.owner[chosen], members.pixel[chosen])


def _pixel_keys(window: Grid, pixels: np.ndarray) -> np.ndarray:
    """Number pixels row by row over the whole Earth, so that no window or tile shows in them."""
    width, half = len(window.cols), 1 << 30
    corner = ((window.rows.start + half) << 32) + window.cols.start + half
    return (pixels + pixels // width * ((1 << 32) - width) + corner).view(np.uint64)
