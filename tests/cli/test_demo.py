import re
from pathlib import Path

import pandas as pd
import pytest

from geomir.errors import OutputError
from geomir.workflows.demos import demo_folder


def test_the_demo_learns_what_the_mean_cannot(cli, tmp_path):
    makefile = (Path(__file__).parents[2] / "Makefile").read_text()
    done = cli(*re.search(r"/geomir (demo .*)", makefile)[1].split())
    assert done.code == 0
    rmse = (
        pd.read_csv(tmp_path / "demo/evaluation/metrics.csv")
        .query("cv == 'place'")
        .set_index("model")["rmse"]
    )
    assert rmse["attention"] < 0.5 * rmse["mean"]
    assert rmse["attention"] < rmse["aggregated"]
    assert int(re.search(r"missed get (\d+)% of a clear pixel's salience", done.out)[1]) < 50
    mapped, flat = re.search(r"RMSE of (\S+), and the training mean (\S+)\.", done.out).groups()
    assert float(mapped) < 0.6 * float(flat)
    assert {"map.tif", "map.png", "truth.png"} < {path.name for path in tmp_path.glob("demo/*")}


def test_the_yield_demo_finds_the_corn(cli, tmp_path):
    done = cli("demo", "yield")
    assert done.code == 0
    rmse = pd.read_csv(tmp_path / "demo/evaluation/metrics.csv").set_index(["model", "cv"])["rmse"]
    for cv in ("place", "year"):
        assert rmse["attention", cv] < 0.6 * min(rmse["aggregated", cv], rmse["mean", cv])
    pixels, salience = re.search(
        r"Corn is (\d+)% of the pixels, and gets (\d+)%", done.out
    ).groups()
    assert int(salience) > 2 * int(pixels)


def test_the_mine_demo_finds_what_rx_cannot(cli, tmp_path):
    done = cli("demo", "mines")
    assert done.code == 0
    found = pd.read_csv(tmp_path / "demo/evaluation/metrics.csv", index_col="model")["found_at_10"]
    assert found["auto"] >= 42 > 14 > found["rx"]
    assert int(re.search(r"Of 14 targets, .* (\d+) at 10,", done.out)[1]) >= 9
    assert (tmp_path / "demo/truth.png").exists()


def test_a_demo_replaces_an_earlier_one_and_nothing_else(tmp_path):
    def write(name):
        with demo_folder(tmp_path, overwrite=True) as scratch:
            (scratch / name).mkdir()
            (scratch / name / "simulated.txt").touch()

    write("granules")
    write("modis")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["modis", "simulated.json"]
    (tmp_path / "modis/mine.hdf").touch()
    with pytest.raises(OutputError, match=r"not a demo's: modis/mine\.hdf"):
        write("modis")
