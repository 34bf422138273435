"""The yield demo. It uses no crop mask, so the model has to find the corn for itself."""

from pathlib import Path

import geopandas
import numpy as np
import pyproj
import xarray as xr

from geomir.bags import Reading, Tally
from geomir.models.saving import load_model
from geomir.outputs.backdrop import imagery_under
from geomir.outputs.maps import burn
from geomir.outputs.pictures import draw_map
from geomir.outputs.provenance import of_model
from geomir.readers import find_sources, open_scene
from geomir.readers.scene import outline, positions
from geomir.sampling.grid import Grid
from geomir.simulate.crops import Study
from geomir.simulate.farmland import CORN, COVERS, Farmland
from geomir.store import open_bags
from geomir.workflows.demos import MAP, PICTURE, QUICK, SAMPLED

BAGS, MODEL = "corn.zarr", "corn.safetensors"
COMMANDS = (
    f"bag --zones counties.gpkg --labels nass.csv modis --out {BAGS}",
    f"evaluate {BAGS} {QUICK} --out evaluation",
    f"train {BAGS} {SAMPLED} --out {MODEL}",
    f"map {MODEL} unseen --zones counties.gpkg --salience --out {MAP}",
)

_CELL_M = 150


def simulate(folder: Path, seed: int = 0) -> Study:
    study = Study(Farmland(seed=seed))
    study.write(folder)
    return study


def compare_with_truth(folder: Path, study: Study) -> list[str]:
    """Draw the truth beside the map, and say how near it came and what the model looked at."""
    mapped = geopandas.read_file((folder / MAP).with_suffix(".geojson")).set_index("place")
    counties = study.counties.assign(Truth=study.true_yields(study.unseen_year))
    counties["Prediction"] = counties["GEOID"].map(mapped["prediction"])
    grid = Grid.covering(*outline(open_scene(folder / MAP)), pyproj.CRS(4326), _CELL_M)
    layers, composites = (
        xr.Dataset(coords=grid.coords()),
        find_sources(folder / "unseen", Reading(), Tally()),
    )
    draw_map(
        folder / PICTURE,
        layers,
        imagery=imagery_under(layers, composites[len(composites) // 3 :][:1], ["ndvi"]),
        panels={
            k: v.reshape(grid.shape)
            for k, v in burn(counties, ["Truth", "Prediction"], grid).items()
        },
        title="Simulated corn yield, in a year that the model never saw",
        label="bu/acre",
        made_by=of_model(load_model(folder / MODEL)),
        borders=counties.geometry,
    )
    guesses = counties["Prediction"], open_bags(folder / BAGS).labels.mean()
    rmse, flat = (np.sqrt(np.mean((guess - counties["Truth"]) ** 2)) for guess in guesses)
    return [
        f"Against the truth, the map has an RMSE of {rmse:.1f}, and the training mean {flat:.1f}.",
        "Corn is {:.0%} of the pixels, and gets {:.0%} of the salience.".format(
            *_corn_shares(folder, study)
        ),
    ]


def _corn_shares(folder: Path, study: Study) -> tuple[float, float]:
    scene = open_scene((folder / MAP).with_stem("map_salience"))
    weights = scene["salience"].values
    lon, lat = positions(scene, *np.nonzero(~np.isnan(weights)))
    corn = study.land.cover(study.unseen_year, lon, lat) == COVERS.index(CORN)
    return float(corn.mean()), float(np.average(corn, weights=weights[~np.isnan(weights)]))
