"""The results of ``evaluate``, and the files that they are written as."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from geomir.bags import Bags, Tally
from geomir.files import PROVENANCE
from geomir.outputs.provenance import Provenance, write_provenance
from geomir.outputs.score_pictures import draw_curves, draw_signatures
from geomir.outputs.tables import write_csv
from geomir.units import number_text

_TABLES = "metrics", "predictions", "scores", "signatures"
FILES = (
    *(f"{name}.csv" for name in _TABLES),
    "scores.png",
    "signatures.png",
    "report.html",
    PROVENANCE,
)


class Insight(NamedTuple):
    """What one held-out fold shows of how the models work."""

    model: str
    importance: pd.Series
    by_amount: pd.Series
    """The error, by the number of training bags."""
    losses: Mapping[str, np.ndarray]
    salience: pd.DataFrame | None


@dataclass(frozen=True, repr=False)
class Evaluation:
    metrics: pd.DataFrame
    """One row for each model and kind of fold, averaged over repeats."""
    predictions: pd.DataFrame
    """Each bag's prediction from the fold that held it out, for the kind of fold asked for."""
    scores: pd.DataFrame | None
    """For chips, the targets found in each held-out scene at each number of false alarms."""
    signatures: pd.DataFrame | None
    """What each detector learned of each band."""
    verdicts: list[str]
    """In words, whether anything beats the baseline."""
    bags: Bags
    left_out: Tally
    provenance: Provenance
    """The version, the models, the folds, the seed and the recipe."""

    def __repr__(self) -> str:
        table = self.shown().to_string(index=False)
        return "\n".join([table, *self.verdicts, *self.left_out.lines()])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, [*self.verdicts, *self.left_out.lines()]))
        return f"{self.shown().to_html(index=False)}<p>{lines}</p>"

    def shown(self) -> pd.DataFrame:
        """Give the figures as text, with each difference and its interval in one column."""
        table = self.metrics.filter(regex="^(?!difference)").dropna(axis=1, how="all").map(_text)
        if "difference" in self.metrics:
            spans = self.metrics.filter(like="difference").to_numpy()
            told = [
                "{} ({} to {})".format(*(number_text(end, 2, "+") for end in own))
                * bool(abs(own[0]) > 0 and np.isfinite(own).all())
                for own in spans
            ]
            table["against the best (95%)"] = told
        return table

    def files(self) -> list[str]:
        return [name for name in FILES if getattr(self, Path(name).stem, True) is not None]

    def write(self, folder: Path) -> None:
        write_provenance(self.provenance, folder / PROVENANCE)
        for name in _TABLES:
            if (table := getattr(self, name)) is not None:
                write_csv(table, folder / f"{name}.csv")
        if self.scores is not None:
            scores = self.scores[self.scores["cv"] == self.scores["cv"].iloc[0]]
            draw_curves(folder / "scores.png", scores, self.roc(), self.provenance)
        if self.signatures is not None:
            unit = self.bags.recipe.features[0].unit if self.bags.recipe else ""
            draw_signatures(folder / "signatures.png", self.signatures, unit, self.provenance)

    def roc(self) -> dict[str, np.ndarray]:
        """Give each model's ROC where it is fair: for chips, with all of them centred on peaks."""
        chipping = self.bags.recipe.chipping if self.bags.recipe else None
        if "auc" not in self.metrics or (chipping and chipping.positives != "peaks"):
            return {}
        return {
            str(name): np.array(roc_curve(own["label"], own["prediction"])[:2])
            for name, own in self.predictions.groupby("model", sort=False)
            if name != "mean"
        }


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else "" if pd.isna(value) else number_text(value)
