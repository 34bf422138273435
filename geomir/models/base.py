"""What every model over bags shares: its inputs, its settings and what it remembers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from geomir.bags import Bags
from geomir.errors import InputError, MismatchError, UsageError, counted, listing
from geomir.files import PathLike

_VALUES_AT_ONCE = 1 << 23

BagsLike = Bags | Sequence[ArrayLike]
"""`Bags`, or one ``(pixel, feature)`` array a bag."""


@dataclass(eq=False, repr=False, kw_only=True)
class BagRegressor(RegressorMixin, BaseEstimator):
    """One number for each bag.

    A model's settings are its dataclass fields, checked against their annotations. All that it
    learns is in `arrays_`, which is why every model is saved the same way, without pickle.
    """

    name: ClassVar[str]

    def fit(self, X: BagsLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Learn from bags. Labels and places are the bags' own, or else `y` and `groups`."""
        bags = _labelled(X if isinstance(X, Bags) else Bags.from_arrays(X), y, groups)
        model, bags = self.checked(), bags.load()
        self.arrays_, notes = model._fit(bags)
        self.feature_names_, self.recipe_ = list(bags.feature_names), bags.recipe
        self.training_: dict[str, Any] = {
            "bags": len(bags),
            "places": len(set(bags.places)),
            "pixels_per_bag": float(bags.counts.mean()),
            "lowest_label": float(bags.labels.min()),
            "magnitudes": bags.magnitudes(),
            **notes,
        }
        return self

    def predict(self, X: BagsLike) -> np.ndarray:
        """Give each bag's number. It is never negative if no training label was."""
        predictions = np.concatenate([np.empty(0), *map(self._predict, self._chunks(X))])
        return predictions if self.training_["lowest_label"] < 0 else np.maximum(predictions, 0)

    def score(self, X: BagsLike, y: ArrayLike | None = None, sample_weight: Any = None) -> float:
        """Give R², against the bags' own labels unless `y` is given."""
        labels = X.labels if y is None and isinstance(X, Bags) else y
        return float(super().score(X, labels, sample_weight))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file, which `geomir.load_model` reads."""
        from geomir.models.saving import save_model

        check_is_fitted(self)
        save_model(self, path, overwrite=overwrite)

    def checked(self) -> Self:
        """Give an unfitted copy whose settings have the right types, or name the wrong one."""
        hints, settings = get_type_hints(type(self), include_extras=True), {}
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                settings[field.name] = TypeAdapter(hints[field.name]).validate_python(plain)
            except ValidationError as error:
                raise UsageError(f"{field.name}={value}: {error.errors()[0]['msg']}.") from None
        return replace(self, **settings)

    def _fit(self, bags: Bags) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Give the learned arrays, and notes on how the learning went."""
        raise NotImplementedError

    def _predict(self, bags: Bags) -> np.ndarray:
        raise NotImplementedError

    def _chunks(self, X: BagsLike) -> Iterator[Bags]:
        """Walk through bags with their features in the order that the model learned."""
        check_is_fitted(self)
        bags, known = X if isinstance(X, Bags) else Bags.from_arrays(X), self.feature_names_
        if self.recipe_ and bags.recipe:
            self.recipe_.require_alike(bags.recipe, "The set of bags")
        names = list(bags.feature_names) if isinstance(X, Bags) else known
        dated = self.recipe_ and self.recipe_.calendar and bags.recipe
        if (set(known) - set(names) and not dated) or bags.features.shape[1] != len(names):
            raise MismatchError(
                f"The model knows {counted(len(known), 'feature')} ({listing(known)}), and the "
                f"bags have {len(bags.feature_names)} ({listing(bags.feature_names)})."
            )
        columns = pd.Index(names).get_indexer(known)
        for chunk in bags.chunks(max(1, _VALUES_AT_ONCE // len(names))):
            features = chunk.features[:]
            if names != known:
                # A date that these bags have no raster for is a gap.
                features = np.where(columns >= 0, features[:, columns], np.nan)
            yield replace(chunk, features=features, feature_names=known)


def _labelled(bags: Bags, labels: ArrayLike | None, places: ArrayLike | None) -> Bags:
    for column, given in {"label": labels, "place": places}.items():
        if given is not None:
            if np.shape(given) != (len(bags),):
                raise MismatchError(f"There are {len(bags)} bags and {np.size(given)} {column}s.")
            bags = replace(bags, table=bags.table.assign(**{column: np.asarray(given)}))
    if not len(bags):
        raise InputError("There are no bags to learn from.")
    if lacking := int((~np.isfinite(bags.labels)).sum()):
        raise InputError(
            f"{lacking:,} of {counted(len(bags), 'bag')} have no label, and a model learns only "
            "from labelled ones. Make the bags with --label."
        )
    return bags
