"""Finding the pixels around 40 sites on full-size granules, against pyresample's kd-tree.

Run with `make benchmark`. The granules are simulated: 2030 x 1354 pixels, deflated as NASA's are.
Every figure is the best of several runs, and both sides must find the same pixels.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr
from pyhdf.SD import SD, SDS
from pyresample import geometry, kd_tree
from timing import best_of, report

import geomir
from geomir import sphere
from geomir.sampling.footprints import footprints
from geomir.simulate import orbit
from geomir.simulate.granules import write_granule
from geomir.simulate.world import World

RADIUS_M = 20_000
START = np.datetime64("2019-07-01T19:30")
PLACES = {"mid-latitudes": (-93.5, 42.0), "across 180": (179.0, -17.0)}
PYRESAMPLE_EARTH_M = 6_370_997.0


def with_geomir(scene: xr.Dataset, sites: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    found = [
        (members.owner, patch.rows[members.pixel] * orbit.FRAMES + patch.cols[members.pixel])
        for patch, batches in footprints(scene, sites["lon"], sites["lat"], RADIUS_M)
        for members in batches
    ]
    return tuple(np.concatenate(found, axis=1))


def with_pyresample(
    lon: np.ndarray, lat: np.ndarray, sites: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Use the peer at its best: float32, pykdtree, and no more neighbours than 20 km can hold."""
    target = geometry.SwathDefinition(*sites[["lon", "lat"]].to_numpy(lon.dtype).T.copy())
    with warnings.catch_warnings(action="ignore"):
        valid, _, index, distance = kd_tree.get_neighbour_info(
            geometry.SwathDefinition(lon, lat),
            target,
            sphere.chord(RADIUS_M) * PYRESAMPLE_EARTH_M,
            neighbours=1400,
            reduce_data=False,
        )
    site, _ = np.nonzero(np.isfinite(distance))
    return site, np.flatnonzero(valid)[index[np.isfinite(distance)]]


def read_positions(path: Path) -> tuple[np.ndarray, np.ndarray]:
    file = SD(str(path))
    return file.select("Longitude")[:], file.select("Latitude")[:]


def compare_search(name: str, files: list[Path], sites: pd.DataFrame) -> None:
    lon, lat = read_positions(files[1])
    in_memory = xr.Dataset(coords={"lon": (("y", "x"), lon), "lat": (("y", "x"), lat)})
    ours = set(zip(*with_geomir(geomir.open_scene(files[0]), sites), strict=True))
    exact = with_pyresample(lon.astype(float), lat.astype(float), sites)
    if ours != set(zip(*exact, strict=True)):
        sys.exit(f"The two sides found different pixels in {name}.")
    jobs = {
        "search": (
            lambda: with_geomir(in_memory, sites),
            lambda: with_pyresample(lon, lat, sites),
        ),
        "search, from the files": (
            lambda: with_geomir(geomir.open_scene(files[0]), sites),
            lambda: with_pyresample(*read_positions(files[1]), sites),
        ),
    }
    for job, (own, peer) in jobs.items():
        ours_s, peer_s = best_of(5, own), best_of(5, peer)
        report(f"{name}: {job}", ours_s, "pyresample", peer_s, f"{peer_s / ours_s:.1f}x as fast")


def compare_with_decoding(files: list[Path], sites: pd.DataFrame) -> None:
    def decode() -> None:
        for path in files:
            file = SD(str(path))
            for name in file.datasets():
                file.select(name)[0 if name == "Cloud_Mask" else slice(None)]

    ours_s, floor_s = best_of(3, lambda: geomir.bag_sites(sites, files)), best_of(3, decode)
    report(
        "bag_sites, one granule", ours_s, "decoding", floor_s, f"{ours_s / floor_s:.2f}x the time"
    )


def count_unlabelled_reads(files: list[Path], sites: pd.DataFrame) -> None:
    """Count at pyhdf, so that no way of reading a band goes unseen."""
    names: list[str] = []
    read = SDS.__getitem__

    def counting(dataset: SDS, index: object) -> np.ndarray:
        names.append(dataset.info()[0])
        return read(dataset, index)

    def bag() -> None:
        try:
            geomir.bag_sites(sites.assign(time="2019-07-01 03:00"), files)
        except geomir.GeomirError:
            return
        sys.exit("Sites with no reading made bags.")

    with mock.patch.object(SDS, "__getitem__", counting):
        seconds = best_of(3, bag)
    bands = sum(name.startswith("EV_") for name in names)
    job = "a granule with no labelled site"
    print(f"{job:<40}{seconds:7.3f} s  {bands} of {len(names)} reads were of a band")


def compare_start_up() -> None:
    def run(*command: str | Path) -> Callable[[], object]:
        return lambda: subprocess.run(command, check=True, capture_output=True)

    ours_s = best_of(10, run(Path(sys.executable).with_name("geomir"), "--help"))
    numpy_s = best_of(10, run(sys.executable, "-c", "import numpy"))
    report("geomir --help", ours_s, "import numpy", numpy_s, f"{ours_s / numpy_s:.2f}x the time")


def simulate(folder: Path, lon: float, lat: float) -> tuple[list[Path], pd.DataFrame]:
    """Write a daytime granule over a place, and scatter 40 sites across all of it."""
    start = START + np.timedelta64(round((-93.5 - lon) % 360 / 15 * 12) * 5, "m")
    world, swath = World(lon, lat), orbit.swath(lon, lat, start + np.timedelta64(150, "s"))
    cloudy = world.clouds(0, swath.lon, swath.lat)[1]
    files = write_granule(folder, swath, world.reflectance(0, swath), cloudy, start)
    rng = np.random.default_rng(0)
    at = rng.integers(swath.lon.size, size=40)
    where = {"lon": swath.lon.ravel()[at], "lat": swath.lat.ravel()[at]}
    return files, pd.DataFrame(where | {"label": rng.random(40)})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, (lon, lat) in PLACES.items():
            files, sites = simulate(Path(scratch), lon, lat)
            compare_search(name, files, sites)
        compare_with_decoding(files, sites)
        count_unlabelled_reads(files, sites)
    compare_start_up()


if __name__ == "__main__":
    main()
