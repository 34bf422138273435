import numpy as np
import pandas as pd
import pytest
import scipy.io
from support import assert_same_bags

import geomir
from geomir.errors import InputError, UsageError

TABLE = pd.DataFrame(
    {
        "bag": ["b", "a", "b", "c", "a"],
        "red": [1.5, 2.5, np.nan, 4.5, 5.5],
        "nir": [10, 20, 30, 40, 50],
        "label": [1, 0, 1, 1, 0],
    }
)


@pytest.mark.parametrize(
    ("name", "bags", "positive", "shape"),
    [
        ("musk1", 92, 47, (476, 166)),
        ("musk2", 102, 39, (6598, 166)),
        ("fox", 200, 100, (1320, 230)),
    ],
)
def test_a_real_classic_set(mil, tmp_path, name, bags, positive, shape):
    made = geomir.bag_table(mil / f"{name}.npz", out=tmp_path / "a.zarr")
    assert (len(made), made.labels.sum(), made.features.shape) == (bags, positive, shape)
    np.testing.assert_array_equal(made.features[:], np.load(mil / f"{name}.npz")["X"])


def test_the_default_classifies_real_molecules(mil, cli):
    cli("bag", "--table", mil / "musk1.npz")
    assert cli("evaluate", "bags.zarr", "--model", "auto").code == 0
    metrics = pd.read_csv("evaluation/metrics.csv", index_col="model")
    assert list(metrics)[:3] == ["cv", "accuracy", "auc"]
    assert metrics.loc["auto", "accuracy"] > 0.82
    assert "It chose" in cli("train", "bags.zarr").out
    cli("predict", "model.safetensors", "bags.zarr")
    assert pd.read_csv("predictions.csv")["prediction"].between(0, 1, "neither").all()


def test_every_form_of_table_gives_the_same_bags(tmp_path):
    expected = geomir.bag_table(TABLE)
    assert list(expected.table["bag_id"]) == ["b", "a", "c"]
    np.testing.assert_array_equal(expected[0], [[1.5, 10], [np.nan, 30]])
    TABLE.to_parquet(tmp_path / "a.parquet")
    TABLE.to_excel(tmp_path / "b.xlsx")
    TABLE.assign(label=2 * TABLE["label"] - 1).to_csv(tmp_path / "c.csv")
    typed = TABLE.assign(label=["Yes", "no", "", "TRUE", "no"], note="dry", instance_id=range(5))
    (tmp_path / "d.csv").write_text("Plots\n\n" + typed.to_csv(sep=";", decimal=",", index=False))
    for path in tmp_path.iterdir():
        assert_same_bags(geomir.bag_table(path), expected)


def test_labels_and_places_from_a_second_table():
    labels = pd.DataFrame({"Name": ["A", "b", "z"], "price": [3, 4, 5], "town": ["x", "x", "y"]})
    bags = geomir.bag_table(TABLE, key="bag=name", labels=labels, label="price", place="town")
    assert bags.table[["bag_id", "place", "label"]].values.tolist() == [
        ["b", "x", 4],
        ["a", "x", 3],
    ]
    assert bags.feature_names == ["red", "nir"]
    assert bags.left_out.names["bag with no label"] == ["c"]
    assert bags.left_out.names["label with no instance"] == ["z"]


def test_a_sample_depends_only_on_the_seed_and_the_bag():
    table = pd.DataFrame({"bag": np.repeat([1, 2], 50), "x": range(100), "label": 0.5})
    both, one = (geomir.bag_table(own, pixels=5) for own in (table, table[50:]))
    np.testing.assert_array_equal(both[1], one[0])
    assert both.left_out.as_dict()["pixel"] == {"beyond the sample of 5 a bag": 90}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.assign(label=[1, 0, 0, 1, 0]), "line 3: label is '0', and an earlier row"),
        (TABLE.assign(red=["1", "2", "x", "4", "5"]), "line 3: red is 'x'"),
        (TABLE.rename(columns={"bag": "molecule"}), "--key"),
        (TABLE.rename(columns={"label": "musk"}), "--label"),
        (TABLE[["bag", "label"]], "no column of numbers"),
        (TABLE[:0], "no instance"),
    ],
)
def test_a_table_that_is_unclear_is_an_error(table, cause):
    with pytest.raises(InputError, match=cause):
        geomir.bag_table(table)


def test_an_npz_of_objects_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[{}]]), bag=[0], y=[1])
    with pytest.raises(InputError, match=r"a\.npz is damaged"):
        geomir.bag_table(tmp_path / "a.npz")


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_bags_of_a_single_class_are_an_error(cli, command):
    TABLE.assign(label=1).to_csv("a.csv")
    cli("bag", "--table", "a.csv")
    done = cli(command, "bags.zarr")
    assert (done.code, "single class" in done.err) == (1, True)


def test_bags_without_positions_are_not_written_as_points(tmp_path):
    bags = geomir.bag_table(TABLE)
    with pytest.raises(UsageError, match="no positions"):
        geomir.predict(geomir.train(bags), bags, out=tmp_path / "a.geojson")


def test_nothing_named_like_the_label_becomes_a_feature_nor_the_key_the_label():
    table = TABLE.rename(columns={"label": "Infested", "nir": "leaf_area_index"}).assign(target=1)
    labels = pd.DataFrame({"infested": [0, 1, 1], "bag": [*"abc"]})
    bags = geomir.bag_table(table, labels=labels)
    assert (bags.feature_names, list(bags.labels)) == (["red", "leaf_area_index"], [1, 0, 1])


def test_the_layout_of_the_regression_benchmarks(tmp_path):
    matrix = np.array([[1, 0.5, 7, 0.25], [1, 1.5, 8, 0.25], [2, 2.5, 9, 0.75]])
    scipy.io.savemat(tmp_path / "MISR1.mat", {"MISR1": matrix})
    np.savetxt(tmp_path / "a.txt", matrix)
    np.savetxt(tmp_path / "b.csv", matrix, "%g", ",")
    for bags in map(geomir.bag_table, tmp_path.iterdir()):
        assert bags.table[["bag_id", "label", "count"]].to_numpy().tolist() == [
            ["1", 0.25, 2],
            ["2", 0.75, 1],
        ]
        np.testing.assert_array_equal(bags.features, matrix[:, 1:3])


def test_full_width_digits_are_numbers():
    assert geomir.bag_table(TABLE.assign(nir="\uff11\uff10"))[2][0, 1] == 10
