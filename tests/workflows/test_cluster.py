"""Jobs on a real scheduler, whose workers are processes with a working folder of their own."""

import os
import signal
import socket
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rasterio
from distributed import Client, LocalCluster

import geomir
from geomir.errors import InputError
from geomir.sampling.engine import Piece, spread

pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.xdist_group("dask"),
]


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as running:
        yield running


def tasks_run(cluster):
    prefix = cluster.scheduler.task_prefixes.get("piece")
    return prefix.state_counts["memory"] if prefix is not None else 0


@pytest.fixture
def on_workers(cli, cluster):
    def call(*words, at_least=1):
        before = tasks_run(cluster)
        done = cli(*words, "--scheduler", cluster.scheduler_address)
        assert done.code == 0, done.err
        assert tasks_run(cluster) >= before + at_least

    return call


def assert_same(bags, expected):
    pd.testing.assert_frame_equal(bags.table, expected.table)
    np.testing.assert_array_equal(bags.features[:], expected.features[:])
    assert bags.left_out.as_dict() == expected.left_out.as_dict()


def test_every_kind_of_bag_is_the_same(on_workers, study, farm, survey):
    granules = os.path.relpath(study.folder / "granules")
    on_workers("bag", "--sites", study.folder / "aeronet", granules, "--out", "a.zarr", at_least=6)
    assert_same(geomir.open_bags("a.zarr"), study.bags)
    labels, modis = farm.folder / "nass.csv", farm.folder / "modis"
    on_workers("bag", "--zones", farm.zones, "--labels", labels, modis, at_least=3)
    assert_same(geomir.open_bags("bags.zarr"), farm.bags)
    truth, scenes = survey.folder / "mines.geojson", survey.folder / "scenes"
    on_workers("bag", "--truth", truth, scenes, "--emissivity", "--out", "c.zarr", at_least=3)
    assert_same(geomir.open_bags("c.zarr"), survey.bags)


def test_maps_are_the_same(on_workers, study, farm):
    for own, name in ((study, "aod"), (farm, "corn")):
        model, rasters = own.folder / f"{name}.safetensors", own.folder / "unseen"
        on_workers("map", model, rasters, "--out", f"{name}.tif")
        with rasterio.open(f"{name}.tif") as made:
            np.testing.assert_array_equal(
                made.read(), geomir.predict_map(model, rasters).to_dataarray()
            )


def test_detections_are_the_same(on_workers, survey):
    survey.model.save("mines.safetensors")
    on_workers("detect", survey.folder / "scenes", "--model", "mines.safetensors", at_least=3)
    expected = geomir.detect(survey.folder / "scenes", survey.model).detections
    found = pd.read_csv("detections/detections.csv")
    np.testing.assert_allclose(*(own[["row", "col", "score"]] for own in (found, expected)), 1e-4)


def test_an_active_client_runs_the_folds(cluster, study):
    def predictions():
        settings = {"epochs": 2, "intervals": "none"}
        return geomir.evaluate(study.bags, "attention", settings=settings, folds=2).predictions

    before = tasks_run(cluster)
    with Client(cluster):
        remote = predictions()
    assert tasks_run(cluster) >= before + 6
    pd.testing.assert_frame_equal(remote, predictions())


def test_a_bad_file_is_named_as_it_is_without_a_cluster(cli, cluster, study, tmp_path):
    for path in sorted((study.folder / "granules").iterdir()):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    bad = sorted(tmp_path.glob("MYD021KM*"))[3]
    os.truncate(bad, 9999)
    words = "--sites", study.folder / "aeronet", ".", "--scheduler", cluster.scheduler_address
    done = cli("bag", *words)
    assert done.code == 1
    assert f"{bad.name} is cut off" in done.err


def test_an_error_whose_cause_cannot_travel_arrives_all_the_same(cluster):
    def task():
        raise InputError("It is damaged.") from ValueError(threading.Lock())

    with Client(cluster), pytest.raises(InputError, match="It is damaged"):
        list(spread(task, [Piece(())]))


def test_a_later_job_has_nothing_of_an_earlier_one(cluster):
    def task(seen):
        seen.append(1)
        return len(seen)

    with Client(cluster):
        assert [list(spread(partial(task, []), [Piece(())])) for _ in range(3)] == [[1]] * 3


def test_a_worker_may_be_killed_in_mid_run(cluster, study):
    def kill_one():
        while tasks_run(cluster) == before:
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        when.append(tasks_run(cluster) - before)

    before, victim, when = tasks_run(cluster), cluster.workers[0].pid, []
    threading.Thread(target=kill_one, daemon=True).start()
    with Client(cluster):
        bags = geomir.bag_sites(study.folder / "aeronet", study.folder / "granules")
    assert when[0] < 6
    assert_same(bags, study.bags)


def test_a_scheduler_that_is_not_there_is_a_plain_error(cli, study, monkeypatch):
    monkeypatch.setattr("geomir.sampling.workers._CONNECT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        done = cli("evaluate", study.folder / "aod.zarr", "--scheduler", address)
    assert done.code == 1
    assert f"No dask scheduler answers at {address}" in done.err
