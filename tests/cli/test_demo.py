import re

import pandas as pd


def test_the_demo_learns_what_the_mean_cannot(cli, tmp_path):
    done = cli("demo")
    assert done.code == 0
    rmse = pd.read_csv(tmp_path / "demo/evaluation/metrics.csv").set_index("model")["rmse"]
    assert rmse["attention"] < 0.5 * rmse["mean"]
    assert rmse["attention"] < rmse["aggregated"]
    assert int(re.search(r"missed get (\d+)% of a clear pixel's salience", done.out)[1]) < 50
    mapped, flat = re.search(r"RMSE of (\S+), and the training mean (\S+)\.", done.out).groups()
    assert float(mapped) < 0.6 * float(flat)
    assert {"map.tif", "map.png", "truth.png"} < {path.name for path in tmp_path.glob("demo/*")}
