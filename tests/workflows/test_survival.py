"""Long jobs that are killed, or meet a full disk or a bad file, and are then run again."""

import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401

import geomir
from geomir import journal
from geomir.cli import run
from geomir.models import Attention, loop
from geomir.sampling import around, grid, sites, within

posix = pytest.mark.skipif(sys.platform == "win32", reason="It takes signals and limits.")
SETTINGS = "--model attention --set epochs=6 --set intervals=none --set width=16"


def line_of(job, study):
    folder = study.folder
    return {
        "bag": f"bag --sites {folder}/aeronet {folder}/granules --out made.zarr",
        "map": f"map {folder}/aod.safetensors {folder}/granules --composite mean --out made.tif",
        "train": f"train {folder}/aod.zarr {SETTINGS} --out made.safetensors",
    }[job].split()


def values_in(path):
    if path.suffix == ".zarr":
        return geomir.open_bags(path).features[:]
    if path.suffix == ".tif":
        with rasterio.open(path) as raster:
            return raster.read()
    return np.concatenate(
        [own.ravel() for _, own in sorted(geomir.load_model(path).arrays_.items())]
    )


def doomed(folder, words, kill_at=None, most_bytes=None):
    """Run a command that dies at some operation on its files, or cannot write large ones."""
    import resource

    def watch(event, arguments):
        if event in ("open", "os.rename") and str(folder) in str(arguments[0]):
            seen.append(event)
            if len(seen) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    seen, journal.GRACE_S, loop._CHECKPOINT_S = [], 0, 0
    sys.addaudithook(watch)
    if most_bytes:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    # A pipe has no size, unlike the file that pytest keeps the output in.
    os.dup2(os.pipe()[1], 2)
    try:
        run([*words, "--quiet"])
    except SystemExit as leaving:
        os._exit(leaving.code or 0)
    finally:
        os._exit(99)


def in_a_process(*arguments, **options):
    context = multiprocessing.get_context("forkserver")
    heavy = ["cli", "workflows.mapping", "workflows.site_bags", "models.attention"]
    context.set_forkserver_preload([f"geomir.{name}" for name in heavy])
    (process := context.Process(target=doomed, args=arguments, kwargs=options)).start()
    process.join()
    return process.exitcode


@posix
@pytest.mark.parametrize("job", ["bag", "map", "train"])
def test_a_job_survives_kills_and_a_full_disk(job, study, tmp_path):
    words, whole, cut = line_of(job, study), tmp_path / "whole", tmp_path / "cut"
    for folder in (whole, cut):
        folder.mkdir()
    assert in_a_process(whole, words) == 0
    expected = values_in(whole / words[-1])

    assert in_a_process(cut, words, most_bytes=2000) == 1
    assert not (cut / words[-1]).exists()
    made, kept, rng = cut / words[-1], [], np.random.default_rng(len(job))
    for most in (8, 16, 32, 64, 9999):
        code = in_a_process(cut, words, kill_at=rng.integers(most // 2, most))
        assert code in (0, -signal.SIGKILL)
        kept += [own for own in cut.glob(".*.work/*") if not own.suffix]
        if made.exists():
            break
    assert kept
    np.testing.assert_array_equal(values_in(made), expected)
    assert code or not list(cut.glob(".*/*/*")), "What the killed runs left is swept away."


def counting(monkeypatch, holder, name, fail_at=None):
    calls, real = [], getattr(holder, name)

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(holder, name, counted)
    monkeypatch.setattr(journal, "GRACE_S", 0)
    return calls


def test_after_a_bad_granule_only_what_changed_is_read(cli, study, monkeypatch):
    visits = counting(monkeypatch, sites, "_visit")
    shutil.copytree(study.folder / "granules", "granules")
    granules, masks = (sorted(Path("granules").glob(f"MYD{own}*")) for own in ("021KM", "35"))
    os.truncate(granules[0], 9999)
    words = "bag", "--sites", study.folder / "aeronet", "granules"
    done = cli(*words)
    assert (done.code, len(visits)) == (1, 6)
    assert f"{granules[0].name} is cut off" in done.err
    assert "is kept" in done.err
    assert not Path("bags.zarr").exists()

    assert cli(*words, "--seed", 1).code == 1
    assert len(visits) == 12, "Another recipe can use none of it."
    shutil.copy(study.folder / granules[0], granules[0])
    masks[4].touch()
    assert cli(*words).code == 0
    assert sorted(Path(own[-1].name) for own in visits[12:]) == [granules[0], granules[4]]
    np.testing.assert_array_equal(values_in(Path("bags.zarr")), study.bags.features[:])


def test_seasons_that_were_finished_are_not_read_again(cli, farm, monkeypatch):
    reads = counting(monkeypatch, within.Gatherer, "gather", fail_at=3)
    words = "--zones", farm.zones, "--labels", farm.folder / "nass.csv", farm.folder / "modis"
    assert [cli("bag", *words).code for _ in range(2)] == [130, 0]
    assert len(reads) == 4
    np.testing.assert_array_equal(values_in(Path("bags.zarr")), farm.bags.features[:])


def test_training_goes_on_from_its_last_epoch(cli, study, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0)
    epochs = counting(monkeypatch, loop._Run, "_epoch", fail_at=4)
    assert [cli(*line_of("train", study)).code for _ in range(2)] == [130, 0]
    assert [own[1] for own in epochs] == [1, 2, 3, 4, 4, 5, 6]


def test_a_map_notices_another_scale(farm, tmp_path, monkeypatch):
    scene = geomir.open_scene(next((farm.folder / "unseen").iterdir()))
    scene["nir"].drop_vars("mask").rio.to_raster(image := tmp_path / "nir.tif")
    zones = geopandas.read_file(farm.zones).assign(crop=lambda own: np.arange(len(own)) + 2.0)
    model = geomir.train(geomir.bag_zones(zones, image, label="crop"), "gaussian-process")
    monkeypatch.setattr(journal, "GRACE_S", 0)
    with pytest.raises(geomir.GeomirError, match="--scale"):
        geomir.predict_map(model, image, scale=1000, out=tmp_path / "map.tif")
    assert list((tmp_path / ".map.tif.work").iterdir())
    again = geomir.predict_map(model, image, out=tmp_path / "map.tif")
    np.testing.assert_array_equal(
        again.to_dataarray(), geomir.predict_map(model, image).to_dataarray()
    )


def test_folds_with_like_labels_keep_their_own_networks(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "GRACE_S", 0)
    bags = geomir.Bags.from_arrays(np.random.default_rng(0).normal(size=(20, 3, 2)), [0, 1] * 10)
    model = Attention(epochs=1, width=4, validation_fraction=0, intervals="none")
    expected = model.fit(bags[10:]).decision_function(bags)
    with journal.beside(tmp_path / "model"):
        model.fit(bags[:10])
        np.testing.assert_array_equal(model.fit(bags[10:]).decision_function(bags), expected)


def test_a_map_in_many_strips_is_the_same_and_notices_another_model(study, tmp_path, monkeypatch):
    rasters, out = study.folder / "unseen", tmp_path / "map.tif"
    other = geomir.train(study.bags, "attention", settings={"epochs": 1})
    expected = geomir.predict_map(other, rasters).to_dataarray()
    monkeypatch.setattr(grid, "_PIXELS_PER_BLOCK", 20_000)
    monkeypatch.setattr("geomir.workflows.mapping._MOST_CELLS_READ_BACK", 0)
    counting(monkeypatch, around, "_Census", fail_at=4)
    with pytest.raises(KeyboardInterrupt):
        geomir.predict_map(study.model, rasters, out=out)
    assert list((tmp_path / ".map.tif.work").iterdir())
    made = geomir.predict_map(other, rasters, out=out)
    assert not made["prediction"].variable._in_memory
    np.testing.assert_allclose(made.to_dataarray(), expected, atol=1e-5)
