"""Every output says what made it, in a place where other programs find it."""

import json
import shutil

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from PIL import Image
from rio_cogeo import cog_validate

import geomir


def recorded(path):
    """Give the version, the seed and the recipe's sample size."""
    if path.suffix == ".tif":
        assert cog_validate(path, strict=True) == (True, [], [])
        with rasterio.open(path) as raster:
            found = raster.tags()
    elif path.suffix == ".png":
        with Image.open(path) as picture:
            found = picture.text
    elif path.suffix == ".gpkg":
        found = pyogrio.read_info(path)["layer_metadata"]
    elif path.suffix == ".parquet":
        found = pd.read_parquet(path).attrs
    else:
        found = json.loads(path.read_bytes())
        found = found.get("provenance", found)
    recipe = json.loads(own) if isinstance(own := found["recipe"], str) else own
    return found["geomir_version"], int(found["seed"]), recipe["kind"]


def require_everywhere(folder, kind, files):
    others = [own for own in folder.rglob("*.*") if own.suffix not in (".csv", ".html")]
    assert {recorded(own) for own in others} == {(geomir.__version__, 5, kind)}
    assert len(others) == files


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "résultats de l'été [2]"


def test_maps_and_predictions(farm, folder, tmp_path):
    model = geomir.train(farm.bags, "cluster", settings={"intervals": "none"}, seed=5)
    rasters = shutil.copytree(farm.folder / "unseen", tmp_path / "dé jà [v2]") / "*.hdf"
    zones = shutil.copy(farm.zones, rasters.parent / "comtés (1).gpkg")
    geomir.predict_map(
        model,
        rasters,
        zones=zones,
        resolution="20m",
        salience=True,
        nodata=-1,
        out=folder / "carte é.tif",
    )
    with rasterio.open(folder / "carte é.tif") as raster:
        assert raster.overviews(1)
        assert json.loads(raster.tags()["recipe"])["reading"]["nodata"] == -1
    for suffix in ("csv", "parquet", "gpkg", "geojson"):
        geomir.predict(model, farm.bags, out=folder / f"prévu.{suffix}")
    (folder / "prévu.csv").unlink()
    geomir.predict(model, farm.bags, out=folder / "prévu.csv")
    require_everywhere(folder, "zones", files=9)


def test_detections_and_evaluations(survey, folder):
    geomir.evaluate(survey.bags, "wdw", seed=np.int64(5), out=folder / "é")
    model = geomir.train(survey.bags, "wdw", seed=5)
    geomir.detect(survey.folder / "unseen", model, out=folder / "à")
    require_everywhere(folder, "chips", files=7)
    assert "with the seed 5" in (folder / "é/report.html").read_text("utf-8")
