"""Bags around sites: one for each overpass of each site that has a reading then."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from geomir import journal
from geomir.bags import Bags, Recipe, Tally
from geomir.bags.recipe import Masked
from geomir.errors import InputError, MismatchError, blaming, listing
from geomir.labels import Sites
from geomir.progress import track
from geomir.readers.indices import offered
from geomir.readers.scene import masks_of, usual_features
from geomir.readers.source import Source
from geomir.sampling.around import gather_around, sight
from geomir.sampling.engine import Piece, spread
from geomir.sampling.haul import Haul, too_few
from geomir.units import duration_text


@dataclass(frozen=True)
class _Visit:
    """What one source holds for the sites."""

    source: Source
    haul: Haul
    masks: tuple[str, ...]
    whole_day: bool

    @classmethod
    def of(cls, source: Source, arrays: journal.Kept) -> "_Visit":
        return cls(source, Haul.from_arrays(arrays), tuple(arrays["masks"]), arrays["whole_day"])


@dataclass
class SiteSampler:
    """Makes the bags of some sites, and remembers what it met on the way."""

    sites: Sites
    recipe: Recipe
    left_out: Tally
    all_bands: bool
    """Whether the recipe is meant to hold every band, so that one more in a scene is an error."""
    masks: list[Masked] = field(default_factory=list)
    """The masks of each source that gave pixels."""
    seen: set[int] = field(default_factory=set)
    """The sites that lay under some source."""

    def bags(self, sources: Sequence[Source]) -> Iterator[Bags]:
        """Yield bags as their overpasses end. `sources` must be in order."""
        sites, how = self.sites, (self.recipe, self.all_bands)
        notes = journal.current.get().of(sites.table, sites.readings, *how)
        results = spread(
            partial(_visit, sites, *how),
            [Piece((source,), notes.of(source.stamp)) for source in sources],
            here=not all(source.files for source in sources),
        )
        visits = track(map(_Visit.of, sources, results), "Reading rasters", len(sources))
        for visit in _whole_overpasses(self._noted(visits), self.recipe):
            if len(visit.haul.census) and len(bags := self._labelled(visit)):
                yield bags
        unseen = self.sites.table["name"].drop(list(self.seen))
        self.left_out.add_named("site", "with no pixel in reach", sorted(unseen))

    def _noted(self, visits: Iterable[_Visit]) -> Iterator[_Visit]:
        for visit in visits:
            self.seen.update(visit.haul.owners.tolist())
            self.left_out.add("raster", "over no site", visit.haul.census.empty)
            if len(visit.haul.sample.owner):
                self.masks.append((visit.source.name, visit.masks))
            yield visit

    def _labelled(self, visit: _Visit) -> Bags:
        recipe, haul = self.recipe, visit.haul
        readings, labels = self.sites.match(
            haul.owners, haul.times, recipe.window_s, visit.whole_day
        )
        matched = readings >= recipe.min_readings
        when = "that day" if visit.whole_day else f"within {duration_text(recipe.window_s)}"
        self.left_out.add("overpass", f"with no reading {when}", (readings == 0).sum())
        few = f"with under {recipe.min_readings} readings {when}"
        self.left_out.add("overpass", few, (~matched & (readings > 0)).sum())

        labelled = haul.only(matched)
        bags = labelled.bags(recipe)
        self.left_out.add("overpass", too_few(recipe), matched.sum() - len(bags))
        at = np.searchsorted(haul.owners, bags.table["owner"])
        labelled.count_pixels(bags, recipe, self.left_out)

        sites = self.sites.table.iloc[haul.owners[at]]
        names = zip(sites["name"], map(stamp, haul.times[at]), strict=True)
        table = {
            "bag_id": ["_".join(filter(None, (*name, visit.source.series))) for name in names],
            "place": sites["place"].to_numpy(),
            "time": haul.times[at],
            "label": labels[at],
            "count": bags.counts,
            "readings": readings[at] * bool(recipe.label),
            "bag_lon": sites["lon"].to_numpy(),
            "bag_lat": sites["lat"].to_numpy(),
        }
        facts = self.sites.covariates_at(
            haul.owners[at], haul.times[at], recipe.window_s, visit.whole_day
        )
        return replace(bags, table=pd.DataFrame(table), covariates=facts)


def stamp(time: np.datetime64) -> str:
    """Write a time so that it can stand in a name: ``20191101T205230Z``, or nothing."""
    return "" if np.isnat(time) else pd.Timestamp(time).strftime("%Y%m%dT%H%M%SZ")


def _visit(sites: Sites, recipe: Recipe, all_bands: bool, source: Source) -> journal.Kept:
    with blaming(source.name):
        return _read(sites, recipe, all_bands, source)


def _read(sites: Sites, recipe: Recipe, all_bands: bool, source: Source) -> journal.Kept:
    scene = source.open()
    recipe.require_features(offered(scene), source.name)
    more = [own.name for own in usual_features(scene) if own.name not in recipe.band_names]
    if all_bands and more:
        raise MismatchError(
            f"{source.name} has {listing(more)}, which earlier rasters lack. Use rasters of one "
            f"product, or pass --bands {','.join(recipe.band_names)}."
        )
    if (np.isnat(source.time) and sites.timed) or (source.coarse and sites.by_the_day):
        raise InputError(
            f"{source.name} has no date in its tags or its name, and the labels have times. "
            "Put a date like 2019-11-30 in its name, or give a time_pattern in data_catalog.yaml."
        )
    # A site's overpass may run on into the next granule, which moves its time by up to half of one.
    times = scene["scan_time" if "scan_time" in scene.coords else "time"].values
    first, last = times.min() - source.duration / 2, times.max() + source.duration / 2
    whole_day = bool(scene.attrs.get("whole_day"))
    wanted = sites.count(first, last, recipe.window_s, whole_day) >= recipe.min_readings

    read, unread = np.flatnonzero(wanted), np.flatnonzero(~wanted)
    hauls = [
        gather_around(scene, sites.lon[read], sites.lat[read], read, recipe),
        sight(scene, sites.lon[unread], sites.lat[unread], unread, recipe),
    ]
    about = {"masks": masks_of(scene), "whole_day": whole_day}
    return Haul.merge(hauls, recipe).to_arrays() | about


def _whole_overpasses(visits: Iterable[_Visit], recipe: Recipe) -> Iterator[_Visit]:
    """Join what tiles of one image, and one granule after another, hold for the same site."""
    held: _Visit | None = None
    for _, group in groupby(visits, lambda visit: (visit.source.series, str(visit.source.time))):
        moment = list(group)
        hauls = [visit.haul for visit in moment]
        if held:
            again = np.isin(held.haul.owners, np.concatenate([haul.owners for haul in hauls]))
            again &= moment[0].source.continues(held.source)
            yield replace(held, haul=held.haul.only(~again))
            hauls.append(held.haul.only(again))
        held = replace(moment[0], haul=Haul.merge(hauls, recipe))
    if held:
        yield held
