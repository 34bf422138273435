"""An existing product's values for the same bags, to set beside the models."""

import numpy as np

from geomir import ragged
from geomir.bags import Bags, Reading, Tally
from geomir.errors import MismatchError, listing
from geomir.readers import Rasters, find_sources
from geomir.readers.source import Source
from geomir.sampling.lookup import look_up, only_band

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
        name = only_band(scene, source.name, "--compare")
        chosen = np.flatnonzero(_same_time(bags, source, bool(scene.attrs.get("whole_day"))))
        pixels = ragged.ranges(bags.starts[chosen], bags.counts[chosen])
        read = look_up(scene, name, bags.lon[pixels], bags.lat[pixels])
        owners = np.repeat(chosen, bags.counts[chosen])[~np.isnan(read)]
        total += np.bincount(owners, read[~np.isnan(read)], len(bags))
        count += np.bincount(owners, minlength=len(bags))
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
