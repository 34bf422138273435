import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from support import assert_same_bags, sites_at, write_tif

from geomir import bag_sites, open_bags
from geomir.errors import InputError
from geomir.store import new_store, writing


@pytest.fixture
def chunked(study, tmp_path, monkeypatch):
    """Give bags, all zeros in their first chunks, and a store of them in many small chunks."""
    monkeypatch.setattr(writing, "_CHUNK_VALUES", 8000)
    bags = study.bags.load()
    bags = replace(bags, features=bags.features * (np.arange(len(bags.lon)) > 2000)[:, None])
    with new_store(tmp_path / "bags.zarr", overwrite=False) as store:
        for piece in bags.chunks(300):
            store.add(piece)
        store.finish(bags.recipe, bags.left_out)
    return bags, tmp_path / "bags.zarr"


def test_a_store_gives_back_what_was_streamed_in(chunked):
    bags, path = chunked
    opened = open_bags(path)
    assert_same_bags(opened, bags)
    assert_same_bags(opened[[30, 2, 17]], bags[[30, 2, 17]])
    assert (opened.recipe, repr(opened)) == (bags.recipe, repr(bags))


def test_plain_xarray_opens_it_as_a_ragged_array(chunked):
    bags, path = chunked
    plain = xr.open_zarr(path, consolidated=False)
    assert (plain["features"].dims, plain["features"].dtype) == (("instance", "feature"), "float32")
    assert plain["count"].attrs["sample_dimension"] == "instance"
    assert plain["feature"].values.tolist() == bags.feature_names
    np.testing.assert_array_equal(plain["features"], bags.features)
    for column in ("count", "label", "bag_id", "place", "time"):
        np.testing.assert_array_equal(plain[column], bags.table[column])


def test_a_bag_with_no_time_keeps_none(tmp_path):
    raster = write_tif(tmp_path / "a.tif", np.ones((9, 9)))
    bags = bag_sites(sites_at((10, 50)), raster, out=tmp_path / "bags.zarr")
    assert bags.table["time"].isna().all()
    assert xr.open_zarr(tmp_path / "bags.zarr", consolidated=False)["time"].isnull().all()


def test_the_loss_of_any_one_file_is_an_error(chunked):
    _, path = chunked
    files = [file for file in path.rglob("*") if file.is_file()]
    assert len(files) > 30
    for file in files:
        kept = file.read_bytes()
        file.unlink()
        with pytest.raises(InputError, match=r"bags\.zarr is (damaged|not a bag store)"):
            open_bags(path)
        file.write_bytes(kept)


@pytest.mark.parametrize("damage", [lambda whole: whole[:-9], lambda whole: whole[::-1]])
def test_a_damaged_chunk_is_an_error(chunked, damage):
    _, path = chunked
    chunk = path / "features/c/4/0"
    chunk.write_bytes(damage(chunk.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        open_bags(path).load()


def test_a_newer_format_asks_for_an_upgrade(study, tmp_path):
    path = shutil.copytree(study.folder / "aod.zarr", tmp_path / "new.zarr")
    group = json.loads((path / "zarr.json").read_text())
    group["attributes"]["geomir_format"] += 1
    (path / "zarr.json").write_text(json.dumps(group))
    with pytest.raises(InputError, match="newer geomir"):
        open_bags(path)
