"""What every model over bags shares: its inputs, its settings and what it remembers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from html import escape
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    cast,
    get_type_hints,
)

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, TypeAdapter, ValidationError
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from geomir import journal, ragged
from geomir.bags import Bags, Recipe
from geomir.errors import InputError, MismatchError, UsageError, counted, listing
from geomir.files import PathLike
from geomir.models import fitting, inputs, memory, trust
from geomir.models.covariance import Inputs
from geomir.models.encoding import facts_of
from geomir.models.inputs import BagsLike
from geomir.models.packing import Arrays, within
from geomir.models.preparation import Preparation
from geomir.models.process import Process

_PIXELS_ALONE = 1 << 12

REGRESSION, CLASSIFICATION = "regression", "classification"


class Learned(NamedTuple):
    arrays: Arrays
    notes: Mapping[str, Any] = {}
    """How the learning went."""
    held_out: np.ndarray | None = None
    """Predictions for training bags from fits that left their places out, where those came free."""


@dataclass(eq=False, repr=False, kw_only=True)
class BagModel(BaseEstimator):
    """A number for each bag or, if the labels are only 0 and 1, a class.

    A model's settings are its dataclass fields, checked against their annotations. All that it
    learns is in `arrays_`, which is why every model is saved the same way, without pickle.
    """

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = (REGRESSION, CLASSIFICATION)

    takes_location: ClassVar[bool] = False
    """Whether it makes its own use of `location`. If not, its errors are kriged."""
    stops_early: ClassVar[bool] = False
    streams: ClassVar[bool] = False
    """Whether it can learn from bags that are never all in memory."""

    task: Literal["auto", "regression", "classification"] = "auto"
    location: bool = False
    """Whether it may use where, and in which year, each bag lies."""
    intervals: Literal["all", "places", "none"] = "all"
    """Whether to calibrate intervals for unseen places and years, for places alone, or not."""
    label_scale: Literal["auto", "linear", "log"] = "auto"
    """By default, skewed labels are learned as logarithms if held-out places favour that."""
    dimensions: Annotated[int, Field(ge=0)] | None = None
    """How many principal components the features are cut to: by default, none are but photos'."""
    memory: str | None = None
    """Like ``8GB``. A store that would take more is streamed. By default, half of what there is."""
    random_state: Annotated[int, Field(ge=0, lt=2**63)] = 0

    if TYPE_CHECKING:
        arrays_: Arrays = field(init=False)
        training_: dict[str, Any] = field(init=False)
        feature_names_: list[str] = field(init=False)
        recipe_: Recipe | None = field(init=False)

    def fit(
        self,
        X: BagsLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        validation: Bags | None = None,
    ) -> Self:
        """Learn from bags. Labels and places are the bags' own, or else `y` and `groups`.

        A model that stops early judges by `validation`, or else by some places of its own choice.
        """
        bags = memory.held(inputs.labelled(X, y, groups), self.checked().memory)
        model, white = self.for_bags(bags), bags.whitened()
        scale = "linear" if model.classifies else model.label_scale
        prepare = Preparation.fit(white, model.dimensions, scale, model.random_state)
        white = prepare.labelled(white)
        validation = None if validation is None else prepare.labelled(validation.whitened())
        calibrates = not model.classifies and model.intervals != "none"
        held_out = fitting.train(model, white, "enough" if calibrates else "none", validation)
        if bags.kind != "chips":
            by_year = (
                fitting.by_year(model, white) if calibrates and model.intervals == "all" else None
            )
            arrays, notes = trust.calibrate(
                white,
                held_out if calibrates else None,
                by_year,
                model.random_state,
                prepare.unlogged,
            )
            model.arrays_ |= arrays
            model.training_ |= notes | {"magnitudes": bags.magnitudes()}
        else:
            model.training_["scenes"] = sorted(set(bags.table["scene"]))
        if bags.kind == "chips" and "signature" in model.arrays_:
            seen = (bags.scenes[name].background for name in bags.table["scene"].unique())
            coloured = [background.colour(model.arrays_["signature"]) for background in seen]
            model.arrays_["signature"] = np.mean(coloured, axis=0)
        self.arrays_ = model.arrays_ | prepare.arrays()
        self.training_ = model.training_ | {
            "lowest_label": float(bags.labels.min()),
            "label_scale": "log" if prepare.logged else "linear",
        }
        self.feature_names_, self.recipe_ = list(bags.feature_names), bags.recipe
        return self

    def decision_function(self, X: BagsLike) -> np.ndarray:
        """Give each bag's number, or the log odds of its being positive."""
        values = np.concatenate([np.empty(0), *map(self._decide, self._chunks(X))])
        return self._preparation.unlogged(values)

    def rank_scores(self, X: BagsLike) -> np.ndarray:
        """Give numbers that put the bags in order. They are the predictions, unless `ranks`."""
        return self.decision_function(X)

    @property
    def ranks(self) -> bool:
        """Tell whether the model learns to rank, apart from what it predicts."""
        return False

    def deciding(self, X: BagsLike) -> np.ndarray:
        """Give the position in each bag of the instance that counted most.

        That has the most weight or, for a model that weighs none, scores highest by itself.
        """
        counts = inputs.as_bags(X).counts
        scores = getattr(self, "salience", self.pixel_scores)(X)
        return ragged.argmax(scores, counts) - ragged.starts_of(counts)

    def assess(self, X: BagsLike) -> pd.DataFrame:
        """Give each bag's ``prediction``, 90% interval ``lower`` to ``upper``, and ``unfamiliar``.

        Where no interval can be given, it is NaN, and `why_no_interval` says why.
        """
        parts, prepare = [np.empty((0, 4))], self._preparation
        for chunk in self._chunks(X):
            values = self._decide(chunk)
            reach, unfamiliar = trust.assess(self.arrays_, self.training_, chunk, values)
            if prepare.encoding:
                unfamiliar |= prepare.encoding.is_new(chunk.covariates)
            ends = (self.as_label(prepare.unlogged(values + own)) for own in (0, -reach, reach))
            parts.append(np.column_stack([*ends, unfamiliar]))
        table = pd.DataFrame(
            np.concatenate(parts), columns=["prediction", "lower", "upper", "unfamiliar"]
        )
        return table.astype({"unfamiliar": bool})

    def why_no_interval(self, years: Iterable[int] = ()) -> list[str]:
        """Explain the lack of intervals for bags of these years, if they lack them."""
        return (
            []
            if self.classifies or self.intervals == "none"
            else trust.reasons(self.training_, list(years))
        )

    def estimate(self, X: BagsLike) -> np.ndarray:
        """Give each bag's probability, or its number: never negative if no training label was."""
        return self.as_label(self.decision_function(X))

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
        scores = (
            self._score_pixels(own.features[:], np.repeat(facts_of(own), own.counts, axis=0))
            for own in self._chunks(X)
        )
        return np.concatenate([np.empty(0), *scores])

    def score_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Score ``(pixel, feature)``, which a model of chips needs whitened. Each is a bag here."""
        prepare = self._preparation
        return self._score_pixels(prepare.projected(pixels), prepare.unknown_facts(len(pixels)))

    def signatures(self) -> pd.DataFrame:
        """Give what was learned of each feature: target signatures, and weights of chosen bands.

        For chips, a signature is a difference from the background, in the features' own unit.
        """
        names = self._preparation.names(self.feature_names_)
        columns = {
            f"{kind} {number}": row[: len(names)]
            for kind in ("signature", "weight")
            for number, row in enumerate(self.arrays_.get(kind, ()), start=1)
        }
        return pd.DataFrame(columns, pd.Index(names, name="feature"))

    def fingerprint(self) -> str:
        """Give what tells a fitted model from any other."""
        arrays = (own for pair in sorted(self.arrays_.items()) for own in pair)
        return journal.digest(self.name, self.get_params(), self.training_, *arrays)

    def joins_others(self, bags: Bags, fits: int) -> bool:
        """Tell whether so many fits like this one are best made side by side."""
        return False

    def summary(self) -> str:
        bags, places = (counted(self.training_[f"{noun}s"], noun) for noun in ("bag", "place"))
        return f"{self.name}, from {bags} at {places}"

    def notes(self) -> list[str]:
        """Say what the model chose for itself, if anything."""
        return ["It learned the logarithm of the label."] * self._preparation.logged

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

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Put what was learned above scikit-learn's own view of the settings."""
        shown = super()._repr_mimebundle_(**options)
        if hasattr(self, "training_") and "text/html" in shown:
            lines = "<br>".join(map(escape, [self.summary(), *self.notes()]))
            shown["text/html"] = f"<p>{lines}</p>{shown['text/html']}"
        return shown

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
                f"of {seen}. Choose another --model, --set task or --label."
            )
        if task == CLASSIFICATION and not np.ptp(labels):
            raise InputError(
                f"The {counted(len(labels), 'training bag')} hold a single class, {labels[0]:g}, "
                f"and it takes both. Add bags labelled {1 - labels[0]:g}, at more than one place."
            )
        if model.location:
            Inputs.of(bags, None, located=True)
            if task == CLASSIFICATION and not self.takes_location:
                raise UsageError(
                    f"{self.name} uses location only for numbers. Use gaussian-process."
                )
        if model.dimensions and bags.kind == "chips":
            raise UsageError("Chips are whitened, so all their dimensions are alike. Use --bin.")
        if bags.is_streamed and not self.streams:
            raise UsageError(
                f"{self.name} holds all the pixels, and these take more memory than is allowed. "
                "Choose another --model, raise --set memory, or make the bags with fewer --pixels."
            )
        model._check(bags)
        return model.set_params(task=task)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file, which `geomir.load_model` reads."""
        from geomir.models.saving import save_model

        check_is_fitted(self)
        save_model(self, path, overwrite=overwrite)

    def checked(self) -> Self:
        """Give an unfitted copy whose settings have the right types, or name the wrong one."""
        settings, checks = {}, _checks(cast(Any, type(self)))
        for own in fields(self):
            value = getattr(self, own.name)
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                settings[own.name] = checks[own.name].validate_python(plain)
            except ValidationError as error:
                raise UsageError(f"{own.name}={value}: {error.errors()[0]['msg']}.") from None
        return replace(self, **settings)

    def as_label(self, values: np.ndarray) -> np.ndarray:
        """Turn raw values into probabilities, or into numbers that a label could be."""
        if self.classifies:
            return expit(values)
        return values if self.training_["lowest_label"] < 0 else np.maximum(values, 0)

    @property
    def _preparation(self) -> Preparation:
        check_is_fitted(self)
        return Preparation.of(self.arrays_)

    def _check(self, bags: Bags) -> None:
        """Refuse bags that the settings do not go with."""

    def _score_pixels(self, pixels: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """Score prepared pixels, each with its bag's encoded covariates."""
        nowhere = {"bag_lon": 0.0, "bag_lat": 0.0, "time": np.datetime64("NaT", "ms")}
        table = pd.DataFrame({"count": np.ones(len(pixels), int), **nowhere})
        chunks = Bags(pixels, table, (), encoded=pd.DataFrame(facts)).chunks(_PIXELS_ALONE)
        return np.concatenate([np.empty(0), *map(self._decide, chunks)])

    def _stand_in(self) -> "BagModel":
        """Give an unfitted model whose errors will be like this one's."""
        return replace(self)

    def _decide(self, bags: Bags) -> np.ndarray:
        values = bags.by_chunks(self._predict)
        if kriging := within("kriging", self.arrays_):
            values = values + Process(**kriging)(Inputs.of(bags, values[:, None], located=True))
        return values

    def _fit(self, bags: Bags) -> Learned:
        raise NotImplementedError

    def _predict(self, bags: Bags) -> np.ndarray:
        """Give numbers, or log odds."""
        raise NotImplementedError

    def _chunks(self, X: BagsLike) -> Iterator[Bags]:
        return map(self._preparation, inputs.as_learned(X, self.feature_names_, self.recipe_))


@cache
def _checks(kind: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(kind, include_extras=True)
    return {own.name: TypeAdapter(hints[own.name]) for own in fields(kind)}
