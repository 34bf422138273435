"""The aerosol demo."""

from pathlib import Path

import numpy as np

from geomir import catalog
from geomir.bags import Bags, Reading, Tally
from geomir.models.attention import Attention
from geomir.models.saving import load_model
from geomir.outputs.backdrop import imagery_under
from geomir.outputs.pictures import draw_map
from geomir.outputs.provenance import of_model
from geomir.readers import find_sources, open_scene
from geomir.simulate.aerosol import FIRST_DAY, Study
from geomir.simulate.world import World
from geomir.store import open_bags
from geomir.workflows.demos import MAP, PICTURE, QUICK, SAMPLED

BAGS, MODEL = "aod.zarr", "aod.safetensors"
THIRDS = "--set ensemble=3 --set validation_fraction=0.33"
COMMANDS = (
    f"bag --sites aeronet --out {BAGS}",
    f"evaluate {BAGS} {QUICK} --out evaluation",
    f"train {BAGS} {SAMPLED} {THIRDS} --out {MODEL}",
    f"map {MODEL} unseen --resolution 5km --out {MAP}",
)

_CATALOG = """\
simulated_modis:
  driver: modis_l1b
  uri: granules/*.hdf
  metadata:
    description: Simulated Aqua granules, with geolocation and cloud masks
"""
_VISIBLE_CLOUD = 0.02


def simulate(folder: Path, seed: int = 0) -> Study:
    study = Study(World(seed=seed))
    study.write(folder)
    (folder / catalog.FILE_NAME).write_text(_CATALOG)
    return study


def compare_with_truth(folder: Path, study: Study) -> list[str]:
    """Draw the truth beside the map, and say how near it came and what the model looked at."""
    layers = open_scene(folder / MAP).load()
    prediction = layers["prediction"].values
    truth = study.world.aod(study.unseen_day, *np.meshgrid(layers["x"], layers["y"]))
    truth[np.isnan(prediction)] = np.nan
    bags, model = open_bags(folder / BAGS).load(), load_model(folder / MODEL)
    granules = find_sources(folder / "unseen", Reading(), Tally())
    draw_map(
        folder / PICTURE,
        layers,
        imagery=imagery_under(layers, granules, bags.feature_names),
        panels={"Truth": truth, "Prediction": prediction},
        title="Simulated aerosol, on a day that the model never saw",
        label="AOD at 550 nm",
        made_by=of_model(model),
    )
    rmse, flat = (np.sqrt(np.nanmean((x - truth) ** 2)) for x in (prediction, bags.labels.mean()))
    assert isinstance(model, Attention)
    cloudy, clear = salience_by_sky(model, bags, study.world)
    return [
        f"Against the truth, the map has an RMSE of {rmse:.3f}, and the training mean {flat:.3f}.",
        f"Clouds that the mask missed get {cloudy / clear:.0%} of a clear pixel's salience.",
    ]


def salience_by_sky(model: Attention, bags: Bags, world: World) -> tuple[float, float]:
    """Give the mean salience of cloudy pixels and of clear ones, where 1 is an equal share."""
    assert bags.lon is not None
    assert bags.lat is not None
    days = (bags.table["time"].to_numpy("datetime64[D]") - FIRST_DAY).astype(int)
    days, cloud = np.repeat(days, bags.counts), np.empty(bags.features.shape[0])
    for day in np.unique(days):
        own = days == day
        cloud[own] = world.clouds(day, bags.lon[own], bags.lat[own])[0]
    shares = model.salience(bags) * np.repeat(bags.counts, bags.counts)
    return float(shares[cloud > _VISIBLE_CLOUD].mean()), float(shares[cloud == 0].mean())
