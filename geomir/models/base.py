"""What every model over bags shares: its inputs, its settings and what it remembers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from geomir.bags import Bags
from geomir.errors import InputError, MismatchError, UsageError, counted, listing
from geomir.files import PathLike

_VALUES_AT_ONCE = 1 << 23
_PIXELS_ALONE = 1 << 12

BagsLike = Bags | Sequence[ArrayLike]
"""`Bags`, or one ``(pixel, feature)`` array a bag."""
Arrays = dict[str, np.ndarray]
Learned = tuple[Arrays, dict[str, Any]]
"""A model's arrays, and notes on how the learning went."""

REGRESSION, CLASSIFICATION = "regression", "classification"


@dataclass(eq=False, repr=False, kw_only=True)
class BagModel(BaseEstimator):
    """A number for each bag or, if the labels are only 0 and 1, a class.

    A model's settings are its dataclass fields, checked against their annotations. All that it
    learns is in `arrays_`, which is why every model is saved the same way, without pickle.
    """

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = (REGRESSION, CLASSIFICATION)

    task: Literal["auto", "regression", "classification"] = "auto"

    def fit(self, X: BagsLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Learn from bags. Labels and places are the bags' own, or else `y` and `groups`."""
        bags = _labelled(X if isinstance(X, Bags) else Bags.from_arrays(X), y, groups)
        model, bags = self.for_bags(bags), bags.load()
        self.arrays_, notes = model._fit(bags.whitened())
        if bags.scenes and "signature" in self.arrays_:
            seen = (bags.scenes[name].background for name in bags.table["scene"].unique())
            coloured = [background.colour(self.arrays_["signature"]) for background in seen]
            self.arrays_["signature"] = np.mean(coloured, axis=0)
        self.feature_names_, self.recipe_ = list(bags.feature_names), bags.recipe
        self.training_: dict[str, Any] = {
            "task": model.task,
            "bags": len(bags),
            "places": len(set(bags.places)),
            "pixels_per_bag": float(bags.counts.mean()),
            "lowest_label": float(bags.labels.min()),
            # Whitening takes the scale out of chips.
            "magnitudes": {} if bags.kind == "chips" else bags.magnitudes(),
            **notes,
        }
        return self

    def decision_function(self, X: BagsLike) -> np.ndarray:
        """Give each bag's number, or the log odds of its being positive."""
        return np.concatenate([np.empty(0), *map(self._predict, self._chunks(X))])

    def estimate(self, X: BagsLike) -> np.ndarray:
        """Give each bag's probability, or its number: never negative if no training label was."""
        values = self.decision_function(X)
        if self.classifies:
            return expit(values)
        return values if self.training_["lowest_label"] < 0 else np.maximum(values, 0)

    def predict(self, X: BagsLike) -> np.ndarray:
        """Give each bag's number, or its likelier class."""
        values = self.estimate(X)
        return (values > 0.5).astype(int) if self.classifies else values

    def predict_proba(self, X: BagsLike) -> np.ndarray:
        """Give each bag's probabilities of 0 and of 1."""
        positive = self.estimate(X)
        if not self.classifies:
            raise UsageError("The model predicts numbers. Classes take labels of only 0 and 1.")
        return np.column_stack([1 - positive, positive])

    def pixel_scores(self, X: BagsLike) -> np.ndarray:
        """Give each pixel's score, bag after bag. Scores rank pixels, and are no probabilities."""
        scores = (self.score_pixels(chunk.features[:]) for chunk in self._chunks(X))
        return np.concatenate([np.empty(0), *scores])

    def score_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Score ``(pixel, feature)``, which a model of chips needs whitened. Each is a bag here."""
        table = pd.DataFrame({"count": np.ones(len(pixels), int)})
        chunks = Bags(pixels, table, self.feature_names_).chunks(_PIXELS_ALONE)
        return np.concatenate([np.empty(0), *map(self._predict, chunks)])

    def signatures(self) -> pd.DataFrame:
        """Give what was learned of each feature: target signatures, and weights of chosen bands.

        For chips, a signature is a difference from the background, in the features' own unit.
        """
        check_is_fitted(self)
        names = self.feature_names_
        columns = {
            f"{kind} {number}": row[: len(names)]
            for kind in ("signature", "weight")
            for number, row in enumerate(self.arrays_.get(kind, ()), start=1)
        }
        return pd.DataFrame(columns, pd.Index(names, name="feature"))

    def notes(self) -> list[str]:
        """Say what the model chose for itself, if anything."""
        return []

    def score(self, X: BagsLike, y: ArrayLike | None = None, sample_weight: Any = None) -> float:
        """Give R² or accuracy, against the bags' own labels unless `y` is given."""
        labels = X.labels if y is None and isinstance(X, Bags) else y
        metric = accuracy_score if self.classifies else r2_score
        return float(metric(labels, self.predict(X), sample_weight=sample_weight))

    @property
    def classifies(self) -> bool:
        task = self.training_["task"] if hasattr(self, "training_") else self.task
        return task == CLASSIFICATION or REGRESSION not in self.tasks

    @property
    def classes_(self) -> np.ndarray:
        if not (hasattr(self, "training_") and self.classifies):
            raise AttributeError("Only a fitted classifier has classes.")
        return np.array([0, 1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.classifies:
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    def for_bags(self, bags: Bags) -> Self:
        """Give a checked copy whose task is settled, or say why it cannot learn these labels."""
        model, labels = self.checked(), bags.labels
        usual = CLASSIFICATION if bags.has_classes else REGRESSION
        task = usual if model.task == "auto" else model.task
        if task not in self.tasks or (task, usual) == (CLASSIFICATION, REGRESSION):
            seen = listing((f"{label:g}" for label in np.unique(labels)), 4)
            raise MismatchError(
                f"{self.name} is set to tell labels of 0 from labels of 1, and this is regression "
                f"of {seen}. Choose another --model or --label."
            )
        if task == CLASSIFICATION and not np.ptp(labels):
            raise InputError(
                f"The {counted(len(labels), 'training bag')} hold a single class, {labels[0]:g}, "
                f"and it takes both. Add bags labelled {1 - labels[0]:g}, at more than one place."
            )
        return model.set_params(task=task)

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

    def _fit(self, bags: Bags) -> Learned:
        raise NotImplementedError

    def _predict(self, bags: Bags) -> np.ndarray:
        """Give numbers, or log odds."""
        raise NotImplementedError

    def _chunks(self, X: BagsLike) -> Iterator[Bags]:
        """Walk through bags with their features in the order that the model learned."""
        check_is_fitted(self)
        bags, known = X if isinstance(X, Bags) else Bags.from_arrays(X), self.feature_names_
        if self.recipe_ and bags.recipe:
            self.recipe_.require_alike(bags.recipe, "The set of bags")
        elif self.recipe_ and self.recipe_.kind == "chips":
            raise MismatchError(
                "The model whitens each chip by its scene's background, which plain arrays lack. "
                "Pass it bags from bag_chips, or pass whole scenes to detect."
            )
        names = list(bags.feature_names) if isinstance(X, Bags) else known
        dated = self.recipe_ and self.recipe_.calendar and bags.recipe
        if (set(known) - set(names) and not dated) or bags.features.shape[1] != len(names):
            raise MismatchError(
                f"The model knows {counted(len(known), 'feature')} ({listing(known)}), and the "
                f"bags have {len(bags.feature_names)} ({listing(bags.feature_names)})."
            )
        columns = pd.Index(names).get_indexer(known)
        for chunk in bags.chunks(max(1, _VALUES_AT_ONCE // len(names))):
            features = chunk.whitened().features[:]
            if names != known:
                # A date that these bags have no raster for is a gap.
                features = np.where(columns >= 0, features[:, columns], np.nan)
            yield replace(chunk, features=features, feature_names=known, scenes={})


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
