import pickle
import shutil

import dask
import numpy as np
import pandas as pd
import pytest
from pyhdf.SD import SDS
from support import CALTECH, assert_same_bags, contents, sites_at, write_tif

from geomir import bag_sites, open_bags
from geomir.bags import Reading, Tally
from geomir.errors import InputError, MismatchError, OutputError
from geomir.readers import find_sources
from geomir.sampling import footprints

VALUES = np.random.default_rng(0).random((2, 80, 80))
SITES = sites_at((10.4, 49.6), (10.2, 49.8), (10.6, 49.4))


@pytest.mark.parametrize(
    ("bag_id", "count", "nearest", "reflectance", "readings", "label"),
    [
        ("CalTech_20191101T205230Z", 1051, (-118.13067, 34.13161), 0.081536, 15, 0.04836),
        ("UCSB_20191101T205230Z", 858, (-119.84630, 34.41833), 0.120713, 5, 0.20971),
        ("CalTech_20191029T202230Z", 357, (-118.12891, 34.14365), 0.126877, 15, 0.12347),
    ],
)
def test_real_granules_give_the_reference_bags(
    cli, aerosol, bag_id, count, nearest, reflectance, readings, label
):
    socal = aerosol / "socal"
    assert cli("bag", "--sites", socal / "aeronet", socal / "l1b", "--pixels", "all").code == 0
    bags = open_bags("bags.zarr")
    bag = bags[bags.table["bag_id"] == f"{bag_id}_Aqua"]
    assert (bag.counts.tolist(), bag.table["readings"].tolist()) == ([count], [readings])
    assert bag.labels[0] == pytest.approx(label, abs=1e-5)
    (pixel,) = np.flatnonzero(np.hypot(bag.lon - nearest[0], bag.lat - nearest[1]) < 2e-5)
    assert bag[0][pixel, 0] == pytest.approx(reflectance, abs=1e-6)
    assert not bags.table["bag_id"].str.startswith("CalTech_20191026").any()


def test_a_real_overpass_split_over_two_granules_is_one_bag(aerosol):
    granules = sorted((aerosol / "socal/l1b").glob("MYD02HKM.A2019299*"))
    parts = [bag_sites(sites_at(CALTECH), path, pixels="all").counts[0] for path in granules]
    both = bag_sites(sites_at(CALTECH), granules, pixels="all")
    assert (parts, both.counts.tolist()) == ([582, 130], [712])
    assert both.table["time"].tolist() == [pd.Timestamp("2019-10-26 21:30")]
    sampled = bag_sites(sites_at(CALTECH), granules).lat
    assert len(set(sampled) & set(both.lat)) == len(set(sampled)) > 95


def test_a_split_overpass_is_labelled_at_its_joint_time(aerosol):
    """The reading is within the window of the whole overpass, and not of its first granule."""
    granules = list((aerosol / "socal/l1b").glob("MYD02HKM.A2019299*"))
    bags = bag_sites(sites_at(CALTECH, time="2019-10-26 21:59:30"), granules, pixels="all")
    assert bags.counts.tolist() == [712]


def test_real_scenes_give_the_labels_of_the_reference_bags(aerosol):
    reference = pd.read_csv(aerosol / "socal/bags.csv.gz").drop_duplicates(["site", "time"])
    bags = bag_sites(aerosol / "socal/aeronet", aerosol / "socal/scenes")
    ours = bags.table.sort_values(["place", "time"])
    reference = reference.sort_values(["site", "time"])
    assert ours["place"].tolist() == reference["site"].tolist()
    np.testing.assert_allclose(ours["label"], reference["aod550"], atol=1e-5)


def test_simulated_bags_carry_the_simulated_truth(study):
    table = study.bags.table
    days = (table["time"].to_numpy("M8[D]") - np.datetime64("2019-06-01")).astype(int)
    truth = [
        study.simulated.world.aod(day, np.array([lon]), np.array([lat]))[0]
        for day, lon, lat in zip(days, table["bag_lon"], table["bag_lat"], strict=True)
    ]
    np.testing.assert_allclose(table["label"], truth, atol=0.015)


@pytest.mark.parametrize("config", [{"scheduler": "sync"}, {"num_workers": 1}, {"num_workers": 4}])
def test_workers_and_file_order_change_nothing(study, config):
    files = sorted((study.folder / "granules").iterdir(), reverse=True)
    with dask.config.set(config):
        assert_same_bags(bag_sites(study.folder / "aeronet", files), study.bags)


def test_a_source_carries_paths_and_can_go_to_another_process(study):
    (source,) = find_sources(study.folder / "unseen", Reading(), Tally())
    assert len(sent := pickle.dumps(source)) < 2000
    assert pickle.loads(sent).open().b1.equals(source.open().b1)


def test_the_size_of_the_pieces_of_work_changes_nothing(study, monkeypatch):
    monkeypatch.setattr(footprints, "_TILES_PER_PATCH", 40)
    monkeypatch.setattr(footprints, "_PAIRS_AT_ONCE", 7)
    bags = bag_sites(study.folder / "aeronet", study.folder / "granules")
    assert_same_bags(bags, study.bags)
    assert bags.left_out.as_dict() == study.bags.left_out.as_dict()


def test_a_sample_depends_on_the_seed_and_not_on_other_sites(tmp_path):
    path = write_tif(tmp_path / "a.tif", VALUES)
    together, alone = bag_sites(SITES, path), bag_sites(SITES[:1], path)
    assert_same_bags(together[together.places == "s0"], alone)
    assert len(np.intersect1d(bag_sites(SITES[:1], path, seed=1)[0], alone[0])) < 60


@pytest.mark.parametrize("pixels", [100, "all"])
def test_overlapping_tiles_give_the_bags_of_the_whole_image(tmp_path, pixels):
    whole = write_tif(tmp_path / "2020-01-01.tif", VALUES)
    write_tif(tmp_path / "tiles/west_2020-01-01.tif", VALUES[..., :45])
    write_tif(tmp_path / "tiles/east_2020-01-01.tif", VALUES[..., 35:], west=10.35)
    tiled = bag_sites(SITES, tmp_path / "tiles", pixels=pixels)
    expected = bag_sites(SITES, whole, pixels=pixels)
    assert_same_bags(tiled[np.argsort(tiled.places)], expected[np.argsort(expected.places)])


def test_every_pixel_in_reach_is_either_kept_or_counted(study):
    every = bag_sites(study.folder / "aeronet", study.folder / "granules", pixels="all")
    totals = [
        bags.counts.sum() + sum(bags.left_out.as_dict()["pixel"].values())
        for bags in (every, study.bags)
    ]
    assert totals[0] == totals[1]
    assert len(study.bags) + sum(study.bags.left_out.as_dict()["overpass"].values()) == 6 * 9


def test_a_granule_with_no_labelled_site_costs_no_band_read(study, monkeypatch):
    names, read = [], SDS.__getitem__
    monkeypatch.setattr(SDS, "__getitem__", lambda s, i: names.append(s.info()[0]) or read(s, i))
    with pytest.raises(MismatchError):
        bag_sites(study.folder / "aeronet", study.folder / "unseen")
    assert set(names) == {"Latitude", "Longitude"}
    bag_sites(study.folder / "aeronet", study.folder / "granules")
    assert "EV_500_Aggr1km_RefSB" in names


@pytest.mark.parametrize(
    ("sites", "options", "remedy"),
    [
        (SITES.assign(time="2021-05-05 10:00"), {}, "widen --window"),
        (SITES.assign(lon=-70), {}, "cover the sites"),
        (SITES.assign(lon=SITES["lat"], lat=SITES["lon"]), {}, "look swapped"),
        (SITES, {"radius": 10}, "too far apart for a --radius of 10 m"),
        (SITES, {"min_pixels": 5000}, "Lower --min-pixels"),
    ],
)
def test_no_overlap_gives_the_time_and_place_of_each_side(tmp_path, sites, options, remedy):
    path = write_tif(tmp_path / "20200101T1030.tif", VALUES)
    with pytest.raises(MismatchError, match=remedy) as error:
        bag_sites(sites, path, out=tmp_path / "bags.zarr", **options)
    labels, rasters = str(error.value).splitlines()[1:3]
    assert f"longitude {sites['lon'].min():.2f} to" in labels
    assert ("2021-05-05 10:00" if "time" in sites else "no time") in labels
    assert "2020-01-01 10:30 UTC; longitude 10.0" in rasters
    assert list(tmp_path.iterdir()) == [path]


def test_an_undated_raster_cannot_meet_timed_labels(tmp_path):
    with pytest.raises(InputError, match=r"a\.tif has no date"):
        bag_sites(SITES.assign(date="2020-01-01"), write_tif(tmp_path / "a.tif", VALUES))


@pytest.mark.parametrize("fewer", ["2020-01-01", "2020-01-03"])
def test_rasters_with_different_bands_are_refused_in_either_order(tmp_path, fewer):
    write_tif(tmp_path / "2020-01-02.tif", VALUES, descriptions=("red", "nir"))
    write_tif(tmp_path / f"{fewer}.tif", VALUES[1], descriptions=("nir",))
    with pytest.raises(MismatchError, match="red"):
        bag_sites(SITES, tmp_path)
    assert bag_sites(SITES, tmp_path, bands="NIR").feature_names == ["nir"]


def test_a_late_failure_leaves_the_old_store_as_it_was(study, tmp_path):
    granules = shutil.copytree(study.folder / "granules", tmp_path / "granules")
    out = shutil.copytree(study.folder / "aod.zarr", tmp_path / "aod.zarr")
    last = max(granules.glob("MYD021KM*"))
    last.write_bytes(last.read_bytes()[:5000])
    before = contents(tmp_path)
    for how in ({"overwrite": True}, {"append": True}):
        with pytest.raises(InputError, match=last.name):
            bag_sites(study.folder / "aeronet", granules, out=out, **how)
    assert contents(tmp_path) == before


def test_only_a_store_is_ever_replaced(tmp_path):
    path = write_tif(tmp_path / "precious/a.tif", VALUES)
    with pytest.raises(OutputError, match="not a bag store"):
        bag_sites(SITES, path, out=path.parent, overwrite=True)
    assert path.exists()


def test_appending_keeps_times_and_adds_each_overpass_once(tmp_path):
    out = tmp_path / "bags.zarr"
    for name in ("2020-01-01", "2020-01-02", "20200103T1035"):
        write_tif(tmp_path / f"in/{name}.tif", VALUES)
        bags = bag_sites(SITES, tmp_path / "in", out=out, append=True)
    assert bags.table["time"].max() == pd.Timestamp("2020-01-03 10:35")
    assert bags.left_out.as_dict()["bag"] == {"already in the store": 6}
    assert_same_bags(bags, bag_sites(SITES, tmp_path / "in"))
    with pytest.raises(MismatchError, match="another --radius"):
        bag_sites(SITES, tmp_path / "in", out=out, append=True, radius="10km")


def test_appending_the_other_half_of_an_overpass_makes_no_second_bag(aerosol, tmp_path):
    for granule in (aerosol / "socal/l1b").glob("MYD02HKM.A2019299*"):
        bags = bag_sites(sites_at(CALTECH), granule, out=tmp_path / "bags.zarr", append=True)
    assert len(bags) == 1


def test_appending_a_different_bag_of_the_same_name_is_an_error(tmp_path):
    out, first = tmp_path / "bags.zarr", write_tif(tmp_path / "a.tif", VALUES)
    bag_sites(SITES, first, out=out)
    for sites, raster in (
        (SITES, write_tif(tmp_path / "b.tif", VALUES + 1)),
        (SITES.assign(lat=49.5), first),
    ):
        with pytest.raises(MismatchError, match="a different bag named s"):
            bag_sites(sites, raster, out=out, append=True)
