"""Which pixels a zone gets, against brute force and rasterstats."""

import tracemalloc

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.warp
import rasterstats
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bags, write_tif, zones_of

from geomir import bag_zones
from geomir.errors import InputError, MismatchError
from geomir.sampling import scanlines, within

NUMBERS = np.arange(60 * 80, dtype="i4").reshape(60, 80)
LON, LAT = np.meshgrid(10.005 + np.arange(80) / 100, 49.995 - np.arange(60) / 100)
BOXES = zones_of(shapely.box(10.1, 49.5, 10.6, 49.9), shapely.box(10.3, 49.45, 10.75, 49.7))


def pixels_by_zone(zones, rasters, **options):
    bags = bag_zones(zones, rasters, pixels="all", min_coverage=0, **options)
    return {zone: bag[:, 0].tolist() for zone, bag in zip(bags.table["zone"], bags, strict=True)}


def random_shape(rng):
    """Make stars that overlap, run off the raster, and have holes and several parts."""

    def star(size):
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 14)))
        points = rng.uniform(0.3, 1, len(angles)) * size * np.exp(1j * angles)
        points += complex(rng.uniform(10, 10.8), rng.uniform(49.4, 50))
        return shapely.make_valid(shapely.Polygon(np.stack([points.real, points.imag], 1)))

    shape = shapely.union_all([star(0.3) for _ in range(rng.integers(1, 4))])
    return shape.difference(shape.point_on_surface().buffer(0.03, quad_segs=2))


@given(st.integers(0, 10_000))
def test_random_shapes_match_brute_force_and_rasterstats(tmp_path, seed):
    rng, path = np.random.default_rng(seed), write_tif(tmp_path / "a.tif", NUMBERS, nodata=-1)
    shapes = [random_shape(rng) for _ in range(5)]
    shapes = [shape for shape in shapes if shapely.contains_xy(shape, LON, LAT).any()]
    ours = pixels_by_zone(zones_of(*shapes), path)
    peer = rasterstats.zonal_stats(shapes, path, stats="count", raster_out=True)
    for n, shape in enumerate(shapes):
        assert ours[f"z{n}"] == NUMBERS[shapely.contains_xy(shape, LON, LAT)].tolist()
        assert ours[f"z{n}"] == peer[n]["mini_raster_array"].compressed().tolist()


def test_neighbours_share_out_the_centres_on_their_border(tmp_path):
    path = write_tif(tmp_path / "a.tif", NUMBERS[:9, :9], 0, 9, 1)
    halves = shapely.Polygon([(0, 0), (9, 9), (9, 0)]), shapely.Polygon([(0, 0), (9, 9), (0, 9)])
    found = pixels_by_zone(zones_of(*halves), path)
    assert sorted(found["z0"] + found["z1"]) == sorted(NUMBERS[:9, :9].ravel())


def test_overlapping_and_partly_covered_zones(tmp_path, caplog):
    path = write_tif(tmp_path / "a.tif", np.ones((4, 4)), 0, 4, 1)
    zones = zones_of(shapely.box(0, 0, 3, 4), shapely.box(2, 0, 4, 4), shapely.box(3, 0, 5, 4))
    table = bag_zones(zones, path).table
    assert (table["count"].tolist(), table["coverage"].tolist()) == ([12, 8, 4], [1, 1, 0.5])
    assert "only part of 1 zone: z2 (50%)" in caplog.text


def test_a_tiny_zone_takes_its_pixel_and_one_outside_is_named(tmp_path, caplog):
    path = write_tif(tmp_path / "a.tif", NUMBERS[:4, :4], 0, 4, 1)
    zones = zones_of(
        shapely.box(9, 9, 10, 10), shapely.box(2.1, 2.1, 2.2, 2.2), shapely.box(0, 3, 1, 4)
    )
    bags = bag_zones(zones.assign(label=[7, 8, 9]), path)
    assert [bag.tolist() for bag in bags] == [[[82]], [[0]]]
    assert bags.labels.tolist() == [8, 9]
    assert bags.left_out.names == {"zone outside the rasters": ["z0"]}
    assert "No pixel has its centre in 1 zone (z1)" in caplog.text


def test_a_bow_tie_polygon_is_mended(tmp_path):
    path = write_tif(tmp_path / "a.tif", NUMBERS)
    knot = shapely.Polygon([(10.1, 49.5), (10.511, 49.9), (10.511, 49.5), (10.1, 49.9)])
    expected = NUMBERS[shapely.contains_xy(shapely.make_valid(knot), LON, LAT)]
    assert pixels_by_zone(zones_of(knot), path)["z0"] == expected.tolist()


def test_longitudes_from_0_to_360_and_zones_across_its_seam(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.tile(np.arange(720) / 2 + 0.25, (2, 1)), 0, 43, 0.5)
    found = pixels_by_zone(
        zones_of(shapely.box(-94, 42, -93, 42.5), shapely.box(-0.5, 42, 0.5, 42.5)), path
    )
    assert found == {"z0": [266.25, 266.75], "z1": [0.25, 359.75]}


def test_zones_in_degrees_find_their_pixels_in_utm_and_far_ones_find_none(tmp_path):
    path = write_tif(tmp_path / "a.tif", NUMBERS, 200_000, 4_000_000, 5000, "EPSG:32611")
    x, y = np.meshgrid(202_500 + 5000 * np.arange(80), 3_997_500 - 5000 * np.arange(60))
    lon, lat = np.reshape(
        rasterio.warp.transform("EPSG:32611", "EPSG:4326", x.ravel(), y.ravel()), (2, *x.shape)
    )
    wide, far = shapely.box(-120, 34, -116.5, 35.3), shapely.box(-30, -10, 150, 10)
    found = pixels_by_zone(zones_of(wide, far), path)
    assert found == {"z0": NUMBERS[shapely.contains_xy(wide, lon, lat)].tolist()}


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_missing_crs_names_the_file_and_the_option(tmp_path):
    BOXES.set_crs(None, allow_override=True).to_file(tmp_path / "bare.shp")
    with pytest.raises(InputError, match=r"bare\.shp has no CRS.*--labels-crs"):
        bag_zones(tmp_path / "bare.shp", path := write_tif(tmp_path / "a.tif", NUMBERS))
    assert len(bag_zones(tmp_path / "bare.shp", path, labels_crs="EPSG:4326")) == 2
    with pytest.raises(InputError, match=r"b\.tif has no CRS.*--raster-crs"):
        bag_zones(BOXES, write_tif(tmp_path / "b.tif", NUMBERS, crs=None))


@pytest.mark.parametrize("pixels", [50, "all"])
def test_tiles_a_south_up_grid_and_small_windows_change_nothing(tmp_path, monkeypatch, pixels):
    def by_zone(rasters):
        bags = bag_zones(BOXES, rasters, pixels=pixels)
        return bags[np.argsort(bags.places)]

    expected = by_zone(write_tif(tmp_path / "whole.tif", NUMBERS))
    write_tif(tmp_path / "tiles/west.tif", NUMBERS[:, :45])
    write_tif(tmp_path / "tiles/northeast.tif", NUMBERS[:30, 40:], west=10.4)
    write_tif(tmp_path / "tiles/southeast.tif", NUMBERS[30:, 40:], west=10.4, north=49.7)
    flipped = rasterio.Affine(-0.01, 0, 10.8, 0, 0.01, 49.4)
    write_tif(tmp_path / "flipped.tif", NUMBERS[::-1, ::-1], transform=flipped)
    assert_same_bags(by_zone(tmp_path / "tiles"), expected)
    assert_same_bags(by_zone(tmp_path / "flipped.tif"), expected)
    monkeypatch.setattr(within, "_PIXELS_PER_WINDOW", 300)
    monkeypatch.setattr(scanlines, "_MEMBERS_AT_ONCE", 70)
    assert_same_bags(by_zone(tmp_path / "whole.tif"), expected)


@pytest.mark.parametrize("share_with_data", [0.02, 0.1, 0.9])
def test_a_sample_is_full_however_many_pixels_have_no_data(tmp_path, share_with_data):
    values = np.where(np.random.default_rng(0).random(NUMBERS.shape) < share_with_data, NUMBERS, -1)
    path = write_tif(tmp_path / "a.tif", values, nodata=-1)
    every, bags = pixels_by_zone(BOXES, path), bag_zones(BOXES, path, pixels=30)
    for zone, bag in zip(bags.places, bags, strict=True):
        assert len(set(bag[:, 0]) & set(every[zone])) == len(bag) == min(30, len(every[zone]))
    inside = sum(shapely.contains_xy(shape, LON, LAT).sum() for shape in BOXES.geometry)
    assert bags.counts.sum() + sum(bags.left_out.as_dict()["pixel"].values()) == inside
    assert_same_bags(bag_zones(BOXES[1:], path, pixels=30), bags[bags.places == "z1"])


def test_a_grid_that_differs_by_rounding_is_the_same_and_half_a_pixel_is_not(tmp_path):
    write_tif(tmp_path / "2020-01-01.tif", NUMBERS)
    write_tif(tmp_path / "2020-02-01.tif", NUMBERS, west=10 + 1e-11)
    np.testing.assert_array_equal(*bag_zones(BOXES, tmp_path).features.T)
    write_tif(tmp_path / "2020-03-01.tif", NUMBERS, west=10.005)
    with pytest.raises(
        MismatchError, match=r"2020-03-01\.tif is not on the grid.*0\.50 of a pixel"
    ):
        bag_zones(BOXES, tmp_path)


def test_memory_follows_the_zones_on_a_huge_raster(tmp_path):
    grid = rasterio.Affine(1e-4, 0, 0, 0, -1e-4, 50)
    profile = {"tiled": True, "sparse_ok": True, "blockxsize": 512, "blockysize": 512}
    with rasterio.open(
        tmp_path / "huge.tif",
        "w",
        "GTiff",
        200_000,
        200_000,
        1,
        "EPSG:4326",
        grid,
        "uint8",
        **profile,
    ):
        pass
    zones = zones_of(shapely.box(1, 49, 1.002, 49.002), shapely.box(19, 31, 19.002, 31.002))
    bag_zones(zones, tmp_path)  # So that imports are not measured.
    tracemalloc.start()
    counts = bag_zones(zones, tmp_path, pixels="all").counts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (counts.tolist(), peak < 30e6) == ([400, 400], True)


def test_a_swath_is_refused(study):
    zones = geopandas.GeoDataFrame(geometry=[shapely.box(-94, 42, -93, 43)], crs=4326)
    with pytest.raises(InputError, match="is a swath"):
        bag_zones(zones, study.folder / "unseen")
