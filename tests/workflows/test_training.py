import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
from support import sites_at, write_tif

import geomir
from geomir.errors import InputError, MismatchError


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".geojson", ".gpkg"])
def test_predictions_read_back_in_each_format(study, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    geomir.predict(study.folder / "aod.safetensors", study.folder / "aod.zarr", out=path)
    table = {".csv": pd.read_csv, ".parquet": pd.read_parquet}.get(suffix, geopandas.read_file)(
        path
    )
    assert list(table)[:7] == [
        "bag_id",
        "place",
        "time",
        "prediction",
        "lower",
        "upper",
        "unfamiliar",
    ]
    np.testing.assert_allclose(table["prediction"], study.model.predict(study.bags))
    late = pd.to_datetime(table["time"], utc=True).dt.tz_localize(None) - study.bags.table["time"]
    assert late.abs().max() < pd.Timedelta("1s")
    if "geometry" in table:
        np.testing.assert_allclose(table.geometry.x, study.bags.table["bag_lon"])


def test_unlabelled_sites_can_be_predicted_and_not_learned_from(study, tmp_path):
    sites = sites_at((-93.5, 42), site="=1+1").drop(columns="label")
    bags = geomir.bag_sites(sites, study.folder / "unseen")
    geomir.predict(study.model, bags, out=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["place"].tolist() == ["'=1+1"]
    with pytest.raises(InputError, match="no label"):
        geomir.train(bags)


def test_bands_are_matched_by_name(study):
    bands = study.bags.feature_names[::-1]
    reversed_bags = geomir.bag_sites(
        study.folder / "aeronet", study.folder / "granules", bands=bands
    )
    np.testing.assert_allclose(study.model.predict(reversed_bags), study.model.predict(study.bags))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"radius": "10km"}, "radius of 10 km"), ({"bands": "b1,b2"}, "lacks b3")],
)
def test_bags_made_another_way_are_refused(study, options, cause):
    bags = geomir.bag_sites(sites_at((-93.5, 42)), study.folder / "unseen", **options)
    with pytest.raises(MismatchError, match=cause):
        geomir.predict(study.model, bags)


def test_bags_read_with_another_scale_are_refused(tmp_path):
    path, site = write_tif(tmp_path / "a.tif", np.ones((9, 9))), sites_at((10, 50))
    model = geomir.train(geomir.bag_sites(site.assign(label=2), path, scale=0.001), "mean")
    with pytest.raises(MismatchError, match=r"--scale 0\.001"):
        geomir.predict(model, geomir.bag_sites(site, path))


def test_bags_with_no_cloud_mask_are_refused(study, tmp_path):
    skip = shutil.ignore_patterns("MYD35*")
    granules = shutil.copytree(study.folder / "granules", tmp_path / "granules", ignore=skip)
    with pytest.raises(MismatchError, match=r"screened for .*cloud"):
        geomir.predict(study.model, geomir.bag_sites(sites_at((-93.5, 42)), granules))


@pytest.mark.parametrize(("shift", "goes_negative"), [(0, False), (-0.1, True)])
def test_predictions_go_negative_only_if_a_label_did(shift, goes_negative):
    pixels = np.linspace(0, 1, 50).reshape(50, 1, 1)
    model = geomir.train(
        geomir.Bags.from_arrays(pixels, pixels.ravel() + shift), "attention", settings={"epochs": 9}
    )
    assert (model.predict([[[-0.3]]])[0] < 0) == goes_negative
