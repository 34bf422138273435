import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from support_web import Server

# The tests run side by side, and small networks gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import geomir
from geomir import progress, web
from geomir.cli import run
from geomir.heap import keep_freed_memory
from geomir.sampling import engine
from geomir.simulate.aerosol import Study
from geomir.simulate.crops import Study as CropStudy
from geomir.simulate.farmland import Farmland
from geomir.simulate.minefield import Minefield
from geomir.simulate.surveys import Study as MineStudy
from geomir.simulate.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), max_examples=1500, derandomize=False
)
settings.load_profile("seeded")

# What a test has patched does not reach other processes. The tests of those undo this.
engine.TRIAL_S = 1e3
keep_freed_memory()

ROOT = Path(__file__).parents[1]


def real_files(name):
    folder = Path(os.environ.get("GEOMIR_TEST_DATA", ROOT.parent / "shared/data"), name)
    if not folder.is_dir():
        required = os.environ.get("CI") and not os.environ.get("GEOMIR_TEST_DATA_OPTIONAL")
        stop = pytest.fail if required else pytest.skip
        stop(f"The real files are not in {folder}. Set GEOMIR_TEST_DATA.")
    return folder.absolute()


@pytest.fixture(scope="session")
def aerosol():
    """Give the folder of real MODIS and AERONET files."""
    return real_files("aerosol")


@pytest.fixture(scope="session")
def crops():
    """Give the folder of real counties, yields and composites."""
    return real_files("yield")


@pytest.fixture(scope="session")
def hsi():
    """Give the folder of real hyperspectral scenes and spectra."""
    return real_files("hsi")


@pytest.fixture(scope="session")
def mil():
    """Give the folder of the classic multiple-instance sets."""
    return real_files("mil")


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """Give a small simulated mine survey, with its chips and a model. Do not change it."""
    folder = tmp_path_factory.mktemp("survey")
    MineStudy(Minefield((120, 140), mines=8, seed=7), scenes=3).write(folder)
    truth, out = folder / "mines.geojson", folder / "mines.zarr"
    bags = geomir.bag_chips(truth, folder / "scenes", emissivity=True, out=out)
    return SimpleNamespace(folder=folder, bags=bags, model=geomir.train(bags))


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """Give a small simulated yield study, with bags and a rough model. Do not change it."""
    folder = tmp_path_factory.mktemp("farm")
    simulated = CropStudy(Farmland(seed=7), years=3, counties_across=4)
    simulated.write(folder)
    zones, labels = folder / "counties.gpkg", folder / "nass.csv"
    bags = geomir.bag_zones(zones, folder / "modis", labels=labels, out=folder / "corn.zarr")
    model = geomir.train(bags, "attention", settings={"epochs": 5}, out=folder / "corn.safetensors")
    return SimpleNamespace(folder=folder, simulated=simulated, bags=bags, model=model, zones=zones)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Give a small simulated study, with its bags and a briefly trained model. Do not change it."""
    folder = tmp_path_factory.mktemp("study")
    simulated = Study(World(seed=7), overpasses=6, sites_across=3)
    simulated.write(folder)
    bags = geomir.bag_sites(folder / "aeronet", folder / "granules", out=folder / "aod.zarr")
    model = geomir.train(bags, "attention", settings={"epochs": 5}, out=folder / "aod.safetensors")
    return SimpleNamespace(folder=folder, simulated=simulated, bags=bags, model=model)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Give a server on loopback, to which the services that take a key are pointed."""
    send = web.Session.send

    def only_on_loopback(session, request, **options):
        assert request.url.startswith("http://127.0.0.1:"), "A test asks a real service."
        return send(session, request, **options)

    with Server() as running:
        for name, path in (
            ("EARTHDATA_SEARCH", "/search"),
            ("EARTHDATA_LOGIN", ""),
            ("NASS", "/api"),
        ):
            monkeypatch.setenv(f"GEOMIR_{name}_URL", running.url + path)
        for name in ("EARTHDATA_TOKEN", "EARTHDATA_USERNAME", "EARTHDATA_PASSWORD", "NASS_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("NETRC", str(tmp_path / "no_netrc"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(web, "BACK_OFF_S", 0.01)
        monkeypatch.setattr(web.Session, "send", only_on_loopback)
        monkeypatch.chdir(tmp_path)
        yield running


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and give its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        with pytest.raises(SystemExit) as stopped:
            run(list(map(str, words)))
        progress.shown.set(False)
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err)

    return call
