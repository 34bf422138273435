import numpy as np
import pytest

from geomir.simulate.minefield import WAVELENGTHS_UM, quartz
from geomir.spectral.emissivity import normalise, planck


def library(path):
    microns, percent = np.loadtxt(path, skiprows=21, encoding="latin1").T
    return 1 - np.interp(WAVELENGTHS_UM, np.sort(microns), percent[microns.argsort()]) / 100


def test_planck_gives_the_reference_value():
    assert planck(10, 300) == pytest.approx(9.92403, abs=1e-5)


def test_the_library_spectra_come_back(hsi):
    paths = sorted(hsi.glob("lwir/*.spectrum.txt"))
    true = np.array([library(path) for path in paths])
    emissivity, kelvin = normalise(true * planck(WAVELENGTHS_UM, 300), WAVELENGTHS_UM, 0.96)
    soils = np.array([path.name.startswith("soil") for path in paths])
    assert (len(paths), soils.sum()) == (9, 4)
    np.testing.assert_allclose(emissivity.max(axis=1), 0.96)
    assert np.abs(kelvin - 300).max() == pytest.approx(2.2, abs=0.06)
    assert np.abs(emissivity - true).max() == pytest.approx(0.042, abs=0.001)
    assert np.abs(emissivity - true)[soils].max() == pytest.approx(0.018, abs=0.001)


def test_a_real_hytes_spectrum_of_water(hsi):
    nm, radiance = np.loadtxt(next(hsi.glob("lwir/extracted_*")))[-256:].T
    kept = (nm >= 8000) & (nm <= 11_500)
    emissivity, kelvin = normalise(10 * radiance[kept], nm[kept] / 1000, 0.96)
    assert kelvin == pytest.approx(293.24, abs=0.01)
    assert (np.median(emissivity), emissivity.min()) == pytest.approx((0.929, 0.555), abs=0.001)


def test_radiance_at_or_below_zero_gives_nothing():
    emissivity, kelvin = normalise(np.array([[9, 0.0], [9, -1]]), np.array([9.0, 10.0]))
    assert np.isnan(emissivity).all()
    assert np.isnan(kelvin).all()


@pytest.mark.parametrize(("grain", "fineness"), [("coarse", 0), ("medium", 0.17), ("fine", 1)])
def test_simulated_quartz_is_like_the_library(hsi, grain, fineness):
    errors = quartz(WAVELENGTHS_UM, fineness) - library(next(hsi.glob(f"lwir/*.{grain}.tir.*")))
    assert np.sqrt(np.mean(errors**2)) < 0.03
    assert np.abs(errors).max() < 0.08
