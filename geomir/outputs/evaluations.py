"""The results of ``evaluate``, and the files that they are written as."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from geomir.bags import Recipe, Tally
from geomir.outputs.score_pictures import draw_curves, draw_signatures
from geomir.outputs.tables import write_table

_TABLES = "metrics", "predictions", "scores", "signatures"
FILES = (*(f"{name}.csv" for name in _TABLES), "scores.png", "signatures.png")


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
    recipe: Recipe | None
    left_out: Tally

    def __repr__(self) -> str:
        table = self.metrics.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n".join([table, *self.verdicts, *self.left_out.lines()])

    def files(self) -> list[str]:
        return [name for name in FILES if getattr(self, Path(name).stem) is not None]

    def write(self, folder: Path) -> None:
        for name in _TABLES:
            if (table := getattr(self, name)) is not None:
                write_table(table, folder / f"{name}.csv")
        if self.scores is not None:
            scores = self.scores[self.scores["cv"] == self.scores["cv"].iloc[0]]
            draw_curves(folder / "scores.png", scores, self._roc())
        if self.signatures is not None:
            unit = self.recipe.features[0].unit if self.recipe else ""
            draw_signatures(folder / "signatures.png", self.signatures, unit)

    def _roc(self) -> dict[str, np.ndarray]:
        """Give each model's ROC over chips, where it is fair: with all of them centred on peaks."""
        if not (self.recipe and self.recipe.chipping and self.recipe.chipping.positives == "peaks"):
            return {}
        return {
            str(name): np.array(roc_curve(own["label"], own["prediction"])[:2])
            for name, own in self.predictions.groupby("model", sort=False)
            if name != "mean"
        }
