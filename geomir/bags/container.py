"""Ragged bags over one flat array, in memory or on disk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geomir import ragged
from geomir.bags import covariates as facts
from geomir.bags import views
from geomir.bags.recipe import Recipe
from geomir.bags.scenes import Origin
from geomir.bags.streams import Streamed, joined
from geomir.bags.tally import Tally
from geomir.errors import InputError, MismatchError, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from geomir.bags.datasets import BagDataset

INSTANCE_ARRAYS = ("features", "lon", "lat", "categories", "photos", "crops")


class Rows(Protocol):
    """An array, or anything that reads its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class Bags:
    """Bags of pixels, each with at most one label.

    ``bags[3]`` is one bag's ``(pixel, feature)`` array. A slice, a list of positions or a boolean
    mask gives `Bags` again, so scikit-learn's splitters and searches take them as they are.
    """

    features: Rows
    """Every pixel of every bag, bag after bag. A missing value is NaN."""
    table: pd.DataFrame
    """One row a bag: ``bag_id``, ``place``, ``time``, ``label``, ``count`` and maybe more."""
    feature_names: Sequence[str]
    lon: Rows | None = None
    lat: Rows | None = None
    recipe: Recipe | None = None
    left_out: Tally = field(default_factory=Tally)
    scenes: Mapping[str, Origin] = field(default_factory=dict)
    """For chips, the scenes that the table's ``scene`` column names."""
    covariates: pd.DataFrame | None = None
    """One row a bag. Floats are numbers, ``category`` is categories, and ``str`` is free text."""
    categories: Rows | None = None
    """What kind of thing each instance is, such as a kitchen. Only like ones are ranked."""
    photos: Rows | None = None
    """The file that each instance is of."""
    crops: Rows | None = None
    """Its left, top, right and bottom in that photo, as shares of the width and the height."""
    encoded: pd.DataFrame | None = None
    """The covariates as numbers. A model fills this in for itself."""

    @classmethod
    def from_arrays(
        cls,
        arrays: Sequence[ArrayLike],
        labels: ArrayLike | None = None,
        places: ArrayLike | None = None,
        covariates: pd.DataFrame | None = None,
        categories: Sequence[ArrayLike] | None = None,
    ) -> "Bags":
        """Make bags from one ``(pixel, feature)`` array each. By default each is its own place.

        `covariates` has a row for each bag, and `categories` an array, with one for each pixel.
        """
        arrays = list(arrays)
        if len({tuple(own.columns) for own in arrays if isinstance(own, pd.DataFrame)}) > 1:
            raise MismatchError("The tables must all have the same columns, in the same order.")
        try:
            bags = [np.asarray(array, dtype=np.float32) for array in arrays]
            known = np.full(len(bags), np.nan) if labels is None else np.asarray(labels, float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Each bag must be an array of numbers, and each label a number ({error}). "
                "For one table of all the pixels, use geomir.bag_table."
            ) from None
        if not bags:
            raise InputError("There are no bags.")
        for noun, given in (("labels", known), ("places", places)):
            if given is not None and np.shape(given) != (len(bags),):
                raise MismatchError(f"There are {len(bags)} bags and {np.size(given)} {noun}.")
        for number, bag in enumerate(bags):
            if bag.ndim != 2 or not bag.size or bag.shape[1] != bags[0].shape[1]:
                raise InputError(
                    f"Bag {number} has shape {bag.shape}. Each bag must be a (pixel, feature) "
                    "array with at least one pixel, and the same features as the rest."
                )
        ids = np.arange(len(bags)).astype(str)
        table = pd.DataFrame(
            {
                "bag_id": ids,
                "place": ids if places is None else np.asarray(places).astype(str),
                "time": np.datetime64("NaT", "ms"),
                "label": known,
                "count": [len(bag) for bag in bags],
            }
        )
        features = np.nan_to_num(np.concatenate(bags), nan=np.nan, posinf=np.nan, neginf=np.nan)
        names, kinds = [f"x{n}" for n in range(bags[0].shape[1])], None
        if covariates is not None:
            if len(covariates) != len(bags):
                raise MismatchError(f"{len(bags)} bags have {len(covariates)} rows of covariates.")
            covariates = facts.of_frame(covariates)
        if categories is not None:
            if list(map(np.size, categories)) != table["count"].tolist():
                raise MismatchError("Each bag takes as many categories as it has pixels.")
            kinds = np.concatenate(categories).astype(str).astype(object)
        return cls(features, table, names, covariates=covariates, categories=kinds)

    @classmethod
    def concat(cls, parts: Sequence["Bags"]) -> "Bags":
        """Join bags that have the same features."""
        if len(parts) == 1:
            return parts[0]
        arrays: dict[str, Any] = {
            name: joined([getattr(part, name) for part in parts])
            for name in parts[0].instance_arrays()
        }
        if parts[0].encoded is not None:
            arrays["encoded"] = pd.concat([part.encoded for part in parts], ignore_index=True)
        if parts[0].covariates is not None:
            arrays["covariates"] = facts.joined(part.covariates for part in parts)
        table = pd.concat([part.table for part in parts], ignore_index=True)
        scenes = {name: origin for part in parts for name, origin in part.scenes.items()}
        return replace(parts[0], table=table, scenes=scenes, **arrays)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.table["count"].to_numpy(dtype=int)

    @cached_property
    def starts(self) -> np.ndarray:
        return ragged.starts_of(self.counts)

    @property
    def labels(self) -> np.ndarray:
        return self.table["label"].to_numpy(dtype=float)

    @property
    def places(self) -> np.ndarray:
        return self.table["place"].to_numpy(dtype=str)

    @property
    def has_classes(self) -> bool:
        """Tell whether the labels are only 0 and 1."""
        return bool(np.isin(self.labels, (0, 1)).all())

    @property
    def has_positions(self) -> bool:
        return "bag_lon" in self.table and bool(self.table["bag_lon"].notna().all())

    @property
    def is_aerosol(self) -> bool:
        label = self.recipe.label if self.recipe else None
        return label is not None and label.name.lower().startswith(("aod", "aot"))

    @property
    def years(self) -> np.ndarray:
        """Give each bag's year, or 0 if it has no time."""
        return self.table["time"].dt.year.fillna(0).to_numpy(int)

    @property
    def kind(self) -> str:
        """Say what the bags are of: sites, zones, chips, a table, or plain arrays."""
        return self.recipe.kind if self.recipe else "arrays"

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[np.ndarray]:
        for chunk in self.chunks():
            yield from np.split(chunk.features[:], chunk.starts[1:])

    @overload
    def __getitem__(self, which: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, which: slice | np.ndarray | list[int] | pd.Series) -> "Bags": ...
    def __getitem__(self, which: Any) -> "np.ndarray | Bags":
        if isinstance(which, int | np.integer):
            if self.is_streamed:
                return self[[int(which)]].features[:]
            return self.features[self.starts[which] : self.starts[which] + self.counts[which]]
        chosen = np.arange(len(self))[which]
        arrays = self._rows_of(chosen)
        for name in ("table", "covariates", "encoded"):
            if (frame := getattr(self, name)) is not None:
                arrays[name] = frame.iloc[chosen].reset_index(drop=True)
        return replace(self, **arrays)

    def _rows_of(self, chosen: np.ndarray) -> dict[str, Any]:
        arrays, starts, counts = self.instance_arrays(), self.starts[chosen], self.counts[chosen]
        if self.is_streamed:
            return {name: own.of_bags(chosen) for name, own in arrays.items()}
        in_a_row = len(chosen) and (np.diff(chosen) == 1).all()
        rows = (
            slice(starts[0], starts[-1] + counts[-1]) if in_a_row else ragged.ranges(starts, counts)
        )
        return {name: own[rows] for name, own in arrays.items()}

    def without_recipe(self) -> "Bags":
        """Give the same bags for a model that need not check them, as its recipe made them."""
        return replace(self, recipe=None)

    def whitened(self) -> "Bags":
        """Give chips as models see them: whitened by their own scene's background."""
        if not self.scenes:
            return self
        features = np.array(self.features[:], np.float32)
        for name, bags in self.table.groupby("scene").indices.items():
            rows = ragged.ranges(self.starts[bags], self.counts[bags])
            features[rows] = self.scenes[str(name)].background.whiten(features[rows])
        return replace(self, features=features, scenes={})

    def load(self) -> "Bags":
        """Read everything into memory."""
        return replace(self, **{name: own[:] for name, own in self.instance_arrays().items()})

    def streamed(self, pixels: int) -> "Bags":
        """Give bags whose subsets stay on disk too, and which are read so many pixels at a time."""
        if self.is_streamed:
            return self
        each: dict[str, Any] = {
            name: Streamed(own, self.starts, self.counts, pixels)
            for name, own in self.instance_arrays().items()
        }
        return replace(self, **each)

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.features, Streamed)

    def shuffled_parts(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Divide the bags at random into parts that fit in memory."""
        own = self.features
        return own.shuffled_parts(rng) if isinstance(own, Streamed) else [np.arange(len(self))]

    def sample(self) -> "Bags":
        """Give all the bags if they are in memory, or else as many as fit."""
        some = self[self.shuffled_parts(np.random.default_rng(0))[0]] if self.is_streamed else self
        return some.load()

    def changed(self, change: Callable[[np.ndarray], np.ndarray], names: Sequence[str]) -> "Bags":
        """Give each pixel other features, now or as it is read."""
        own = self.features
        new = replace(own, change=change) if isinstance(own, Streamed) else change(own[:])
        return replace(self, features=new, feature_names=names)

    def by_chunks(self, summarise: Callable[["Bags"], np.ndarray]) -> np.ndarray:
        return np.concatenate(list(map(summarise, self.chunks())))

    def chunks(self, pixels: int = 1 << 19) -> Iterator["Bags"]:
        """Walk through the bags in order, with about so many pixels in memory at a time."""
        pixels = min(pixels, self.features.part) if isinstance(self.features, Streamed) else pixels
        firsts = np.flatnonzero(np.diff(self.starts // pixels, prepend=-1))
        for first, last in zip(firsts, [*firsts[1:], len(self)], strict=False):
            yield (self if len(firsts) == 1 else self[first:last]).load()

    def magnitudes(self) -> dict[str, float]:
        """Give the size that each band's values mostly stay under, from a few thousand pixels."""
        if self.photos is not None:
            return {}  # An encoder's features have no scale that could be lost.
        features = self.sample().features if self.is_streamed else self.features
        pixels = np.abs(features[:: features.shape[0] // 5000 + 1])
        bands = np.array([name.rpartition("@")[0] or name for name in self.feature_names])
        values = {str(band): pixels[:, bands == band] for band in dict.fromkeys(bands)}
        known = {band: own[~np.isnan(own)] for band, own in values.items()}
        return {band: float(np.quantile(own, 0.95)) for band, own in known.items() if len(own)}

    def summary(self) -> str:
        pixels, features = self.features.shape
        noun = "pixel" if self.photos is None else "photo" if self.crops is None else "crop"
        sizes = {"bag": len(self), noun: pixels, "feature": features}
        sizes |= {} if self.covariates is None else {"covariate": self.covariates.shape[1]}
        return ", ".join(counted(number, noun) for noun, number in sizes.items())

    def __repr__(self) -> str:
        return "\n".join([f"<Bags: {self.summary()}>", *self.left_out.lines()])

    def _repr_html_(self) -> str:
        return views.as_html(self)

    def plot(self) -> "Figure":
        """Draw where the bags lie, and how their labels and sizes are spread."""
        return views.plot(self)

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each pixel: its bag's id, place and label, its position and features."""
        about = self.table[["bag_id", "place", "label"]].take(
            np.arange(len(self)).repeat(self.counts)
        )
        if self.has_positions and self.lon is not None and self.lat is not None:
            about = about.assign(lon=self.lon[:], lat=self.lat[:])
        features = pd.DataFrame(self.features[:], columns=list(self.feature_names))
        return pd.concat([about.reset_index(drop=True), features], axis=1)

    def to_torch(self) -> "BagDataset":
        """Give a PyTorch dataset, whose `collate` pads a batch."""
        from geomir.bags.datasets import BagDataset

        return BagDataset(self)

    def instance_arrays(self) -> dict[str, Any]:
        """Give those arrays with a row for each instance that these bags have."""
        return {name: own for name in INSTANCE_ARRAYS if (own := getattr(self, name)) is not None}
