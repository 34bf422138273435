"""``geomir evaluate``, ``train`` and ``predict``"""

from pathlib import Path
from typing import Annotated

import typer

import geomir
from geomir import models
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import counted, listing
from geomir.units import number_text

_NAMES = listing(models.MODELS, 30)


def evaluate(
    context: typer.Context,
    bags: shared.BagStore,
    model: Annotated[
        list[str] | None, option("NAME", f"Any of {_NAMES}, or all. May be repeated.")
    ] = None,
    settings: shared.Settings = None,
    cv: Annotated[
        str | None, option("place|year|blocks|random", "What a fold holds out. By default, places.")
    ] = None,
    folds: Annotated[int, option("N", "How many folds, at most.")] = 5,
    repeats: Annotated[int | None, option("N", "How many times to deal the folds anew.")] = None,
    block: Annotated[str | None, option("DISTANCE", "The side of a block.")] = None,
    buffer: Annotated[
        str | None, option("DISTANCE", "Train on no place this near a test block's places.")
    ] = None,
    protocol: Annotated[
        str | None, option("paper", "10 times 5 random folds, half of each to stop early by.")
    ] = None,
    compare: Annotated[
        list[str] | None, option("RASTER", "An existing product, to set beside the models.")
    ] = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    truth: Annotated[
        list[str] | None, option("PATH", "Chips: better truth to score the scenes against.")
    ] = None,
    halo: shared.Halo = None,
    where: shared.Where = None,
    x: shared.X = None,
    y: shared.Y = None,
    labels_crs: shared.LabelsCrs = None,
    scenes: Annotated[
        list[str] | None, option("PATH", "Chips: where the scenes are, if they have moved.")
    ] = None,
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    out: Annotated[Path, option("DIR", "Where to write the results.")] = Path("evaluation"),
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Score models on places that they never saw.

    Example: geomir evaluate aod.zarr --model attention --set steps=3 --out evaluation
    """
    given = shared.given(context)
    given["settings"] = shared.settings_of(settings)
    result = geomir.evaluate(**given)
    print(result)
    best = next((name for name in result.metrics["model"] if name in (model or ())), None)
    chosen = ["--model", best] * bool(best)
    known = models.model_class(best or models.DEFAULT)().get_params()
    for own in settings or ():
        chosen += ["--set", own] * (own.partition("=")[0].strip() in known)
    summary(f"{out}: {listing(result.files())}", [], "train", bags, *chosen)


def train(
    bags: shared.BagStore,
    model: Annotated[str, option("NAME", f"One of {_NAMES}.")] = models.DEFAULT,
    settings: shared.Settings = None,
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    out: Annotated[Path, option("MODEL", "Where to write it.")] = Path("model.safetensors"),
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Train a model on bags, and save it.

    Example: geomir train aod.zarr --out aod.safetensors
    """
    fitted = geomir.train(
        bags,
        model,
        settings=shared.settings_of(settings),
        seed=seed,
        device=device,
        out=out,
        overwrite=overwrite,
    )
    following = {
        "sites": ["map", out, "RASTER"],
        "zones": ["map", out, "RASTER", "--zones", "FILE"],
        "chips": ["detect", "SCENE", "--model", out],
        "table": ["predict", out, "BAGS"],
    }
    kind = fitted.recipe_.kind if fitted.recipe_ else "table"
    summary(
        f"{out}: {fitted.summary()}",
        [*fitted.notes(), *fitted.why_no_interval()],
        *following[kind],
    )


def predict(
    model: shared.ModelFile,
    bags: shared.BagStore,
    device: shared.Device = "auto",
    out: Annotated[Path, option("FILE", "A .csv, .parquet, .geojson or .gpkg.")] = Path(
        "predictions.csv"
    ),
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Predict the label of each bag.

    Example: geomir predict aod.safetensors new.zarr --out predictions.gpkg
    """
    table = geomir.predict(model, bags, device=device, out=out, overwrite=overwrite)
    low, high = (number_text(own, 3) for own in table["prediction"].agg(["min", "max"]))
    spread = f"from {low} to {high}; {table['unfamiliar'].sum():,} unfamiliar"
    summary(f"{out}: {counted(len(table), 'prediction')}, {spread}", [])
