"""An existing product's values for the same bags, to set beside the models."""

import numpy as np

from geomir.bags import Bags, Reading, Tally, ragged
from geomir.errors import MismatchError, listing
from geomir.readers import Rasters, find_sources
from geomir.readers.scene import Scene, is_swath, values_at
from geomir.readers.source import Source
from geomir.sampling.mosaic import own_grid

PRODUCT = "product"

_FACTOR = 20
_SAME_OVERPASS = np.timedelta64(30, "m")


def product_values(rasters: Rasters, reading: Reading, bags: Bags, left_out: Tally) -> np.ndarray:
    """Average the product over each bag's own pixels. It is NaN where it has no value then."""
    if bags.lon is None or bags.lat is None or not bags.has_positions:
        raise MismatchError("These bags have no positions, so --compare cannot find their values.")
    total, count = np.zeros((2, len(bags)))
    sources = find_sources(rasters, reading, left_out)
    for source in sources:
        scene = source.open()
        name = _band(scene, source)
        chosen = np.flatnonzero(_same_time(bags, source, bool(scene.attrs.get("whole_day"))))
        pixels = ragged.ranges(bags.starts[chosen], bags.counts[chosen])
        grid = own_grid(scene)
        cells, owners = (
            grid.cells_at(bags.lon[pixels], bags.lat[pixels]),
            np.repeat(chosen, bags.counts[chosen]),
        )
        rows, cols = np.divmod(cells[cells >= 0], grid.shape[1])
        rows = rows if scene["y"][0] >= scene["y"][-1] else grid.shape[0] - 1 - rows
        read = values_at(scene, [name, "mask"], rows, cols)
        known = ~np.isnan(read[name]) & (read["mask"] == 0)
        total += np.bincount(owners[cells >= 0][known], read[name][known], len(bags))
        count += np.bincount(owners[cells >= 0][known], minlength=len(bags))
    if not count.any():
        raise MismatchError(
            f"{listing((own.name for own in sources), 2)} has no value at the place and time of "
            "any bag. Check its dates and its area."
        )
    values = np.divide(total, count, np.full(len(bags), np.nan), where=count > 0)
    theirs, ours = np.nanmean(np.abs(values)), np.abs(bags.labels[count > 0]).mean()
    if not ours / _FACTOR <= theirs <= ours * _FACTOR:
        raise MismatchError(
            f"{sources[0].name} has values of about {theirs:.3g}, and the labels are about "
            f"{ours:.3g}. Give its --scale and --nodata."
        )
    left_out.add("bag", f"from the row {PRODUCT}, which has no value there", (count == 0).sum())
    return values


def _band(scene: Scene, source: Source) -> str:
    names = list(map(str, scene.data_vars))
    if is_swath(scene) or (len(names) > 1 and "prediction" not in names):
        raise MismatchError(
            f"--compare takes one band on a north-up grid, and {source.name} has {listing(names)}."
        )
    return "prediction" if len(names) > 1 else names[0]


def _same_time(bags: Bags, source: Source, whole_day: bool) -> np.ndarray:
    times = bags.table["time"].to_numpy()
    if np.isnat(source.time):
        return np.ones(len(bags), bool)
    if bags.kind == "zones" or source.coarse or whole_day:
        day = str(source.time)[:10]
        unit = (
            "Y"
            if bags.kind == "zones" or (source.coarse and day[5:7] == "01")
            else "M"
            if source.coarse
            else "D"
        )
        return np.isnat(times) | (
            times.astype(f"datetime64[{unit}]") == np.datetime64(day).astype(f"datetime64[{unit}]")
        )
    return np.isnat(times) | (np.abs(times - source.time) <= _SAME_OVERPASS)
