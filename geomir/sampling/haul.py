"""Pixels on their way to being bags: merged across files, counted, and cut to size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from geomir import ragged
from geomir.bags import Bags, Recipe, Tally
from geomir.journal import Kept
from geomir.readers.scene import is_measurement
from geomir.sampling.sample import Sample

USABLE, NO_DATA = "usable", "no data"
TIMES = {"first": "min", "last": "max"}

_CENSUS = "census: "


def held(recipe: Recipe) -> int | None:
    """Give how many pixels of a bag it takes to fill it, and to know that it has enough."""
    return recipe.pixels and max(recipe.pixels, recipe.min_pixels)


def too_few(recipe: Recipe) -> str:
    least = recipe.min_pixels
    return f"with under {least} usable pixels" if least > 1 else "with no usable pixel"


def blank(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Find the pixels in which nothing was measured. Sun and view angles do not count."""
    names = list(filter(is_measurement, values)) or list(values)
    missing = np.isnan(values[names[0]])
    for name in names[1:]:
        missing &= np.isnan(values[name])
    return missing


@dataclass(frozen=True)
class Haul:
    """What some scenes hold for some bags."""

    census: pd.DataFrame
    """One row an owner: its pixels by fate, and perhaps the first and last time it was seen."""
    sample: Sample

    @classmethod
    def merge(cls, parts: Sequence["Haul"], recipe: Recipe) -> "Haul":
        seen = [part for part in parts if len(part.census)] or parts[:1]
        if len(seen) == 1:
            return seen[0]
        rows = pd.concat([part.census for part in seen])
        census = rows.groupby(level=0).agg({name: TIMES.get(name, "sum") for name in rows})
        return cls(census, Sample.merge([part.sample for part in seen], held(recipe)))

    def to_arrays(self) -> Kept:
        census = {f"{_CENSUS}{name}": own.to_numpy() for name, own in self.census.items()}
        return census | vars(self.sample) | {"owners": self.owners}

    @classmethod
    def from_arrays(cls, arrays: Kept) -> "Haul":
        census = {
            name.removeprefix(_CENSUS): own for name, own in arrays.items() if _CENSUS in name
        }
        sample = Sample(*(arrays[field.name] for field in fields(Sample)))
        return cls(pd.DataFrame(census, index=arrays["owners"]), sample)

    @property
    def owners(self) -> np.ndarray:
        return self.census.index.to_numpy()

    @property
    def times(self) -> np.ndarray:
        first, last = (self.census[end].to_numpy() for end in TIMES)
        return first + (last - first) / 2

    def only(self, chosen: np.ndarray) -> "Haul":
        if chosen.all():
            return self
        starts, counts = ragged.runs(self.sample.owner)
        kept = np.isin(self.sample.owner[starts], self.owners[chosen])
        return Haul(
            self.census[chosen], self.sample.take(ragged.ranges(starts[kept], counts[kept]))
        )

    def bags(self, recipe: Recipe) -> Bags:
        """Make a bag for each ``owner`` that has enough pixels."""
        starts, counts = ragged.runs(self.sample.owner)
        starts, counts = starts[counts >= recipe.min_pixels], counts[counts >= recipe.min_pixels]
        counts = np.minimum(counts, recipe.pixels or counts)
        table = pd.DataFrame({"owner": self.sample.owner[starts], "count": counts})
        whole = counts.sum() == len(self.sample.owner)
        kept = self.sample if whole else self.sample.take(ragged.ranges(starts, counts))
        return Bags(kept.features, table, recipe.feature_names, kept.lon, kept.lat, recipe)

    def count_pixels(self, bags: Bags, recipe: Recipe, left_out: Tally) -> None:
        """Count, by reason, every pixel of this haul that is not in its `bags`."""
        fates = self.census.drop(columns=list(TIMES), errors="ignore").sum().to_dict()
        usable, bagged = fates.pop(USABLE), self.census.loc[bags.table["owner"], USABLE].sum()
        size = recipe.pixels
        spare = f"beyond the sample of {size} a bag" if size else "repeated in another raster"
        fates |= {spare: bagged - bags.counts.sum(), "too few for a bag": usable - bagged}
        left_out.update("pixel", fates)
