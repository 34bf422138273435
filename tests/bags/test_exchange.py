from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from support import assert_same_bags
from torch.utils.data import DataLoader

import geomir
from geomir import Bags


def test_bags_come_back_from_a_frame_and_from_a_dataset(study):
    bags = study.bags
    from_frame = geomir.bag_table(bags.to_frame(), place="place")
    assert list(from_frame.feature_names) == list(bags.feature_names)
    assert list(from_frame.places) == list(bags.places)
    for again in (from_frame, Bags.from_arrays(*zip(*bags.load().to_torch(), strict=True))):
        np.testing.assert_array_equal(again.features[:], bags.features[:])
        np.testing.assert_array_equal(again.counts, bags.counts)
        np.testing.assert_allclose(again.labels, bags.labels, rtol=1e-6)


def test_a_batch_is_padded_and_masked():
    dataset = Bags.from_arrays([[[1]], [[2], [3]]], [5, 6]).to_torch()
    (batch,) = DataLoader(dataset, 2, collate_fn=dataset.collate)
    assert [own.tolist() for own in batch] == [[[[1], [0]], [[2], [3]]], [[1, 0], [1, 1]], [5, 6]]


def test_in_a_notebook_names_stay_text(study):
    bags = replace(study.bags, table=study.bags.table.assign(place="<script>"))
    assert "&lt;script&gt;" in bags._repr_html_()
    assert "<script>" not in bags._repr_html_()
    assert "Attention" in study.model._repr_html_()


@pytest.mark.parametrize(("placed", "panels"), [(True, 4), (False, 1)])
def test_the_plot_shows_what_the_bags_have(study, placed, panels):
    bags = study.bags if placed else Bags.from_arrays(list(study.bags))
    figure = bags.plot()
    sizes = next(own for own in figure.axes if own.get_label() == "sizes")
    assert (len(figure.axes), sum(bar.get_height() for bar in sizes.patches)) == (panels, len(bags))
    pyplot.close(figure)


def test_chosen_bags_and_plain_arrays_can_be_saved(study, tmp_path):
    some = study.bags[study.bags.labels > np.median(study.bags.labels)]
    geomir.save_bags(some, tmp_path / "a.zarr")
    assert_same_bags(geomir.open_bags(tmp_path / "a.zarr"), some)
    geomir.save_bags(geomir.Bags.from_arrays(some, some.labels), tmp_path / "b.zarr")
    plain = geomir.open_bags(tmp_path / "b.zarr")
    np.testing.assert_array_equal(plain.features[:], some.features[:])
    np.testing.assert_array_equal(plain.labels, some.labels)


def test_a_notebook_shows_what_a_model_learned(study):
    assert f"attention, from {len(study.bags)} bags" in study.model._repr_mimebundle_()["text/html"]
