import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geomir.bags import Targets
from geomir.spectral.peaks import find_peaks
from geomir.validation.detections import Curve


def brute_force_peaks(image):
    image = np.where(np.isnan(image), -np.inf, image)
    highest = [
        (r, c)
        for r, c in np.ndindex(image.shape)
        if -np.inf < image[r, c] == image[max(r - 2, 0) : r + 3, max(c - 2, 0) : c + 3].max()
    ]
    near = lambda a, b: max(abs(a[0] - b[0]), abs(a[1] - b[1])) <= 2  # noqa: E731
    first = [p for n, p in enumerate(highest) if not any(near(p, q) for q in highest[:n])]
    return sorted(first, key=lambda p: -image[p])


@given(st.integers(0, 99), st.integers(1, 150), st.integers(1, 70))
def test_peaks_match_brute_force_however_the_rows_arrive(seed, height, step):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 30, (height, 9)).astype("f4")
    image[rng.random(image.shape) < 0.2] = np.nan
    peaks = find_peaks(image[top : top + step] for top in range(0, height, step))
    expected = brute_force_peaks(image)
    assert list(zip(peaks.row, peaks.col, strict=True)) == expected


@given(st.integers(0, 99), st.integers(0, 3))
def test_targets_found_match_a_walk_down_the_peaks(seed, halo):
    rng = np.random.default_rng(seed)
    peaks = find_peaks([rng.random((30, 30))])
    targets = Targets(np.repeat(np.arange(5), 2), *rng.integers(0, 30, (2, 10)))
    found, expected = set(), []
    for point in zip(peaks.row, peaks.col, strict=True):
        near = set(targets.target[np.abs(targets.points - point).max(axis=1) <= halo])
        found |= near
        expected += [] if near else [len(found)]
    assert list(Curve.of(peaks, targets, halo).found(np.arange(len(expected)))) == expected
