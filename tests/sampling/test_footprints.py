import tracemalloc

import numpy as np
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pyresample import geometry, kd_tree
from support import CALTECH, UCSB, haversine_m, sites_at, write_tif

from geomir import bag_sites, open_scene, sphere
from geomir.sampling.footprints import footprints
from geomir.simulate import orbit


def found(scene, lon, lat, radius_m):
    triples = [
        triple
        for patch, batches in footprints(scene, np.array(lon), np.array(lat), radius_m)
        for m in batches
        for triple in zip(m.owner, patch.rows[m.pixel], patch.cols[m.pixel], strict=True)
    ]
    assert len(set(triples)) == len(triples)
    return set(triples)


def brute_force(pixel_lon, pixel_lat, lon, lat, radius_m):
    distances = haversine_m(pixel_lon[..., None], pixel_lat[..., None], lon, lat)
    return {(site, row, col) for row, col, site in np.argwhere(distances <= radius_m)}


@given(
    lon=st.sampled_from([-180, -93.5, 0, 179.5]),
    lat=st.sampled_from([-89.5, -40, 0, 70, 90]),
    offset_km=st.sampled_from([-1000, 0, 600]),
    radius_m=st.sampled_from([400, 7500, 20_000, 90_000]),
    seed=st.integers(0, 99),
)
def test_swaths_match_brute_force_at_poles_180_and_bow_ties(lon, lat, offset_km, radius_m, seed):
    swath = orbit.swath(lon, lat, np.datetime64("2020-01-01"), offset_km=offset_km, side_km=300)
    rng = np.random.default_rng(seed)
    top = rng.integers(10)  # A subset need not start at a scan.
    lons, lats = swath.lon[top:].copy(), swath.lat[top:].copy()
    at = rng.integers(lons.size, size=6)
    site_lon, site_lat = lons.ravel()[at] + rng.normal(0, 0.2, 6), lats.ravel()[at]
    lons[rng.random(len(lons)) < 0.2] = np.nan
    scene = xr.Dataset(coords={"lon": (("y", "x"), lons), "lat": (("y", "x"), lats)})
    expected = brute_force(lons, lats, site_lon, site_lat, radius_m)
    assert found(scene, site_lon, site_lat, radius_m) == expected


@given(st.floats(-180, 180), st.floats(-90, 90), st.sampled_from([60e3, 300e3, 1000e3]))
def test_a_global_grid_matches_brute_force(tmp_path, lon, lat, radius_m):
    path = write_tif(tmp_path / "globe.tif", np.ones((360, 720), "u1"), -180, 90, 0.5)
    lons, lats = np.meshgrid(np.arange(720) / 2 - 179.75, 89.75 - np.arange(360) / 2)
    expected = brute_force(lons, lats, [lon], [lat], radius_m)
    assert found(open_scene(path), [lon], [lat], radius_m) == expected


@pytest.mark.parametrize(("site", "pixel"), [((179.95, 0), (-179.95, 0)), ((10, 70), (10.5, 70))])
def test_distance_is_great_circle(tmp_path, site, pixel):
    path = write_tif(tmp_path / "a.tif", [[1.0]], pixel[0] - 0.005, pixel[1] + 0.005)
    assert len(found(open_scene(path), *np.transpose([site]), 20_000)) == 1
    assert len(found(open_scene(path), *np.transpose([site]), 11_000)) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_real_bow_tie_matches_pyresample(aerosol):
    scene = open_scene(next((aerosol / "socal/l1b").glob("MYD02HKM.A2019302*")))
    lon, lat = np.transpose([CALTECH, UCSB]).copy()
    _, _, index, distance = kd_tree.get_neighbour_info(
        geometry.SwathDefinition(scene.lon.values, scene.lat.values),
        geometry.SwathDefinition(lon, lat),
        sphere.chord(20_000) * 6_370_997,
        neighbours=1400,
        reduce_data=False,
    )
    near = np.isfinite(distance)
    expected = set(zip(np.nonzero(near)[0], *np.divmod(index[near], scene.sizes["x"]), strict=True))
    assert len(expected) > 357
    assert found(scene, lon, lat, 20_000) == expected


def test_memory_follows_the_window_on_a_huge_raster(tmp_path):
    grid = rasterio.Affine(1e-4, 0, 0, 0, -1e-4, 50)
    profile = {"tiled": True, "sparse_ok": True, "blockxsize": 512, "blockysize": 512}
    path = tmp_path / "huge.tif"
    with rasterio.open(
        path, "w", "GTiff", 200_000, 200_000, 1, "EPSG:4326", grid, "float32", **profile
    ):
        pass
    sites = sites_at((1, 49), (19, 31))
    bag_sites(sites, path, radius=100)  # So that imports are not measured.
    tracemalloc.start()
    bags = bag_sites(sites, path, radius=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(bags) == 2
    assert peak < 30e6  # The raster is 160 GB.
