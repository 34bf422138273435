"""What every way of making bags shares: the choice of bands, and where the bags go."""

import logging
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from geomir import journal
from geomir.bags import Bags, Quantity, Recipe, Tally, covariates
from geomir.bags.recipe import common_masks
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.files import PathLike, output_path, recover
from geomir.readers import known_layers
from geomir.readers.indices import offered
from geomir.readers.scene import Scene, is_measurement, masks_of
from geomir.store import check_target, new_store, open_bags

log = logging.getLogger("geomir")

_OPTIONS = {
    "features": "--bands",
    "reading": "--nodata, --scale or --source",
    "calendar": "--season",
    "kind": "kind of bag",
    "spectra": "--bands, --bin or --emissivity",
    "photos": "--encoder or --crops",
    "chipping": "--chip, --halo, --prescreen, --positives or --negatives",
}
_ENCODER_ROUNDING = 0.05
"""How far the features of one photo may differ between devices."""


def sample_size(pixels: int | str) -> int | str | None:
    return None if str(pixels).lower() == "all" else pixels


def chosen_bands(scenes: Sequence[Scene], bands: str | Sequence[str]) -> tuple[Quantity, ...]:
    """Find bands by name, in any letter case or by their provider's name for them.

    ``all`` is all that the scenes hold, and a MISR camera such as ``df`` is its usual features.
    """
    names = [str(name).strip() for name in (bands.split(",") if isinstance(bands, str) else bands)]
    exact = {band.name: band for scene in scenes for band in offered(scene)}
    loose = {name.casefold(): band for name, band in exact.items()}
    names = [own for name in names for own in _spelled_out(name, scenes[0], loose)]
    found = {
        name: exact.get(name)
        or loose.get(name.casefold())
        or loose.get(known_layers.band_name(name) or "")
        for name in names
    }
    if lacking := [name for name, band in found.items() if not band]:
        indices = {"ndvi", "evi"} & set(map(str.casefold, lacking))
        raise MismatchError(
            f"{scenes[0].attrs.get('name')} has no band {listing(map(repr, lacking))} for --bands. "
            f"It has {listing(exact, 30)}."
            + " An index needs bands named red, nir and for EVI blue: see rename in the catalog."
            * bool(indices)
        )
    return tuple(dict.fromkeys(filter(None, found.values())))


def _spelled_out(name: str, scene: Scene, known: Container[str]) -> list[str]:
    own, typed = list(map(str, scene.data_vars)), name.casefold()
    if typed in known:
        return [name]
    if typed == "all":
        return own
    of_camera = [band for band in own if band.startswith(f"{typed}_") and is_measurement(band)]
    return [*of_camera, f"{typed}_scattering"] if f"{typed}_scattering" in known else [name]


def check_quality(scene: Scene, *, bands_named: bool) -> None:
    """A quality layer whose codes are unknown would let every cloud through."""
    if not (layers := scene.attrs.get("unused_quality")):
        return
    message = (
        f"geomir does not know the codes of the quality layer {layers}, so it masks nothing. "
        "Give them as quality in data_catalog.yaml"
    )
    if not (bands_named or masks_of(scene)):
        raise InputError(f"{scene.attrs['name']}: {message}, or do without it by --bands all.")
    log.warning("%s.", message)


def counting_gaps(stream: Iterable[Bags], left_out: Tally) -> Iterator[Bags]:
    for bags in stream:
        for name, own in () if bags.covariates is None else bags.covariates.items():
            left_out.add("covariate value", f"empty in {name}", covariates.is_empty(own).sum())
        yield bags


@dataclass(frozen=True)
class Destination:
    """Memory, a new store, or the end of an old one."""

    path: Path | None
    replaces: bool
    old: Bags | None

    @classmethod
    def of(cls, out: PathLike | None, *, append: bool, overwrite: bool) -> "Destination":
        path = output_path(out)
        if append and (overwrite or not path):
            raise UsageError(
                "--append adds to the store at --out, and does not go with --overwrite."
            )
        if path:
            recover(path.parent)
        old = open_bags(path) if path and append and path.exists() else None
        if path:
            check_target(path, overwrite=overwrite or append)
        return cls(path, overwrite or append, old)

    def receive(
        self,
        stream: Iterable[Bags],
        recipe: Recipe,
        finished: Callable[[], Recipe],
        left_out: Tally,
        granule: np.timedelta64 | None = None,
    ) -> Bags:
        """Take all the bags. `finished` then gives the recipe, with what was learned on the way."""
        stream = counting_gaps(stream, left_out)
        if not self.path:
            bags = Bags.concat(list(stream))
            return replace(bags, recipe=finished(), left_out=left_out)
        if self.old is not None:
            self._require_same(recipe)
            stream = self._after(self.old, stream, left_out, granule)
        with journal.beside(self.path), new_store(self.path, overwrite=self.replaces) as store:
            for bags in stream:
                store.add(bags)
            final = finished()
            if self.old is not None and (before := self.old.recipe):
                both = (str(self.path), before.masks), ("the new bags", final.masks)
                common_masks(both, "Mask these as the store's were, or make the store again.")
                final = before
            store.finish(final, left_out)
        return open_bags(self.path)

    def _require_same(self, recipe: Recipe) -> None:
        assert self.old is not None
        learned = {"masks"} | ({"radius_m"} if recipe.kind == "zones" else set())
        # The kinds of the covariates are the store's, since a few new rows may not show them.
        ours, theirs = (
            [own.name.casefold() for own in each]
            for each in (recipe.covariates, covariates.described(self.old.covariates))
        )
        learned |= {"covariates"} if sorted(ours) == sorted(theirs) else set()
        if differing := [
            _OPTIONS.get(key) or "--" + key.removesuffix("_m").removesuffix("_s").replace("_", "-")
            for key, value in recipe
            if key not in learned and value != getattr(self.old.recipe, key)
        ]:
            raise MismatchError(
                f"{self.path} was made with another {listing(differing)}, so these bags cannot "
                f"join it. See its recipe with geomir info {self.path}."
            )

    def _after(
        self, old: Bags, new: Iterable[Bags], left_out: Tally, granule: np.timedelta64 | None
    ) -> Iterator[Bags]:
        """Yield a store's bags, and then the new ones that it does not hold yet."""
        yield from old.chunks()
        ids, site = pd.Index(old.table["bag_id"]), ["bag_lon", "bag_lat"]
        held = old.table.set_index(site)["time"].sort_index()
        for bags in new:
            if (bags.categories is None) != (old.categories is None):
                raise MismatchError(
                    f"Of {self.path} and these bags, only one has categories for its instances. "
                    "Give both the column, even if it is empty."
                )
            if kinds := covariates.described(old.covariates):
                bags = replace(bags, covariates=covariates.conformed(bags.covariates, kinds, ""))
            twin = ids.get_indexer(bags.table["bag_id"])
            again = twin >= 0
            self._require_twins(old, twin[again], bags[again])
            if granule:
                # With a second granule, the same overpass comes at a slightly different time.
                pairs = bags.table.join(held.rename("held"), on=site)
                again[pairs.index[(pairs["time"] - pairs["held"]).abs() <= granule]] = True
            left_out.add("bag", "already in the store", again.sum())
            if not again.all():
                yield bags[~again]

    def _require_twins(self, old: Bags, twins: np.ndarray, bags: Bags) -> None:
        """A name proves two bags one only with a place, and a time or else the same pixels."""
        site = ["bag_lon", "bag_lat"]
        same = np.isclose(old.table[site].iloc[twins], bags.table[site], rtol=0, equal_nan=True)
        same, rounding = same.all(axis=1), 0 if old.photos is None else _ENCODER_ROUNDING
        for n in np.flatnonzero(bags.table["time"].isna()):
            first, second = old[int(twins[n])], bags[int(n)]
            same[n] &= first.shape == second.shape and np.allclose(
                first, second, rtol=0, atol=rounding, equal_nan=True
            )
        if not same.all():
            raise MismatchError(
                f"{self.path} holds a different bag named {bags.table['bag_id'][same.argmin()]}. "
                "Give different places different names, and undated rasters a date."
            )
