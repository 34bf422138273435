import shutil

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import scipy.io
from support import cube_of, noise_with_targets, sites_at, utm, write_envi, write_tif

import geomir
from geomir.errors import InputError
from geomir.readers.placing import placement_of

CUBE = np.arange(4 * 5 * 3).reshape(4, 5, 3) + 1


def wavelengths(scene):
    return [band.attrs["wavelength_nm"] for band in scene.data_vars.values()]


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [
        ("ang20160910t185702_2rdn_img", (3, 7, 50), 4.4113197),
        ("ang20170323t202244_rdn_7000-7010", (3, 7, 50), 2.8561497),
        ("prm20231110t071521_rdn_two_px", (1, 0, 50), 2.522366),
    ],
)
@pytest.mark.parametrize("suffix", ["", ".hdr"])
def test_a_real_envi_file_by_either_name(hsi, name, at, value, suffix):
    scene = geomir.open_scene(hsi / "envi" / f"{name}{suffix}")
    assert cube_of(scene)[at] == pytest.approx(value, rel=1e-7)
    with rasterio.open(hsi / "envi" / name) as raster:
        np.testing.assert_array_equal(cube_of(scene), np.moveaxis(raster.read(), 0, 2))
    assert 350 < wavelengths(scene)[0] < 377


def test_the_place_of_a_real_envi_file(hsi):
    scene = geomir.open_scene(hsi / "envi/ang20160910t185702_2rdn_img")
    assert (scene.x[0], scene.y[0]) == pytest.approx((353136.2516, 3813722.2681), abs=1e-3)
    assert rasterio.CRS.from_wkt(placement_of(scene).crs).to_epsg() == 32611


def with_empty_data(header, folder, size):
    with (folder / header.stem).open("wb") as file:
        file.truncate(size)
    return geomir.open_scene(shutil.copy(header, folder))


def test_a_real_rotated_header(hsi, tmp_path):
    scene = with_empty_data(next(hsi.glob("envi/ang20170714*")), tmp_path, 648 * 3609 * 4)
    assert placement_of(scene).centres(100, 200) == pytest.approx(
        (582351.157, 7916501.832), abs=1e-3
    )
    assert placement_of(scene).pixel_area_m2((3609, 648)) == pytest.approx(5.2**2)


def test_a_real_header_with_bad_bands_and_braces_in_a_key(hsi, tmp_path):
    scene = with_empty_data(next(hsi.glob("envi/001_*")), tmp_path, 146 * 84 * 360 * 4)
    assert len(scene.data_vars) == 360 - 106
    assert 390 < min(wavelengths(scene)) < max(wavelengths(scene)) < 2500


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "f4", "f8"])
def test_every_layout_that_spectral_python_writes(tmp_path, interleave, order, dtype):
    header = write_envi(tmp_path / "a", CUBE.astype(dtype), interleave, order)
    np.testing.assert_array_equal(cube_of(geomir.open_scene(header)), CUBE)


def test_trap_25_scale_bad_bands_and_micrometres(tmp_path):
    header = write_envi(
        tmp_path / "a",
        np.array([[[100, 5], [-9999, 5]]], "i2"),
        reflectance_scale_factor=10000,
        bbl=[1, 0],
        wavelength=[0.5, 0.6],
        wavelength_units="Micrometers",
        data_ignore_value=-9999,
    )
    scene = geomir.open_scene(header)
    np.testing.assert_allclose(cube_of(scene), [[[0.01], [np.nan]]])
    assert wavelengths(scene) == [500]


def test_a_header_as_people_edit_it(tmp_path):
    (tmp_path / "a.dat").write_bytes(b"12345" + CUBE.astype("<i2").tobytes())
    text = (
        "ENVI\n; bands = 9\nSamples=5\n Lines = 4\nBANDS = 3\nHeader  Offset = 5\ndata type = 2\n"
        "Interleave = BIP\ndata gain values = {1, 2,\n 3,}\ndata offset values =\n {0, 0, 1}\n"
        f"description = {{{'x = é, ' * 2000}}}\nwavelength units = Wavenumber\n"
        "wavelength = {1250, 1000, 800}"
    )
    (tmp_path / "a.dat.hdr").write_bytes(text.replace("\n", "\r\n").encode("cp1252"))
    scene = geomir.open_scene(tmp_path / "a.dat")
    np.testing.assert_array_equal(cube_of(scene), CUBE * [1, 2, 3] + [0, 0, 1])
    assert wavelengths(scene) == [8000, 10_000, 12_500]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lines = 4", "lines = 5", "cut off"),
        ("data type = 2", "data type = 6", "data type"),
        ("bands = 3", "bands = 3000000000", "for bands"),
        ("samples = 5", "samples = five", "'five' for samples"),
        ("interleave = bil", "", "interleave"),
        ("ENVI\n", "NROWS 4\n", "not an ENVI header"),
        ("bands = 3", "bands = 3\nwavelength = {1, 2}", "3 numbers, one a band"),
        ("bands = 3", "bands = 3\nbbl = {0, 0, 0}", "every band as bad"),
        ("bands = 3", "bands = 3\nfwhm = {1, 2", "within braces"),
    ],
)
def test_a_wrong_header_is_named_with_its_fault(tmp_path, old, new, cause):
    header = write_envi(tmp_path / "a", CUBE.astype("i2"))
    header.write_text(header.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"a\.(hdr|img) .*{cause}"):
        geomir.open_scene(header)


def test_a_geotiff_that_gdal_made_from_envi_keeps_its_wavelengths(tmp_path):
    write_envi(
        tmp_path / "a",
        CUBE.astype("f4"),
        wavelength=[8, 9, 10],
        wavelength_units="Micrometers",
        map_info=utm(),
    )
    rasterio.shutil.copy(tmp_path / "a.img", tmp_path / "b.tif")
    assert wavelengths(geomir.open_scene(tmp_path / "b.tif")) == [8000, 9000, 10_000]


def test_an_envi_scene_serves_sites_as_its_geotiff_does(tmp_path):
    write_tif(tmp_path / "tif/a.tif", np.moveaxis(noise_with_targets(), 2, 0))
    (tmp_path / "envi").mkdir()
    rasterio.shutil.copy(tmp_path / "tif/a.tif", tmp_path / "envi/a.dat", driver="ENVI")
    sites = sites_at((10.2, 49.8))
    envi, tif = (
        geomir.bag_sites(sites, tmp_path / own, radius="5km") for own in ("envi/a.dat", "tif")
    )
    np.testing.assert_array_equal(envi.features, tif.features)


def test_a_real_matlab_scene_has_wavelengths_and_a_mask_of_valid_pixels(hsi):
    path = hsi / "muufl/an_hsi_image_sub_for_demo.mat"
    arrays, scene = scipy.io.loadmat(path), geomir.open_scene(path)
    expected = np.where(arrays["mask_sub"][..., None], arrays["hsi_img_sub"], np.nan)
    np.testing.assert_array_equal(cube_of(scene), expected)
    np.testing.assert_allclose(wavelengths(scene), arrays["wavelengths"].ravel())


def test_matlab_v73_keeps_its_axes_in_reverse(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_dataset("hsi/Data", data=CUBE.T, chunks=(3, 2, 3))
        file["hsi/info/wavelength"] = [[400.0, 500, 600]]
        file["elsewhere"] = h5py.ExternalLink("other.mat", "/cube")
    scene = geomir.open_scene(tmp_path / "a.mat")
    np.testing.assert_array_equal(cube_of(scene), CUBE)
    assert wavelengths(scene) == [400, 500, 600]


def test_a_v73_file_that_matlab_wrote_is_described():
    sample = scipy.io.matlab.__path__[0] + "/tests/data/testhdf5_7.4_GLNX86.mat"
    assert geomir.info(sample)["arrays"] == "testdouble (9)"


@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_a_cut_off_matlab_file_is_named(hsi, tmp_path, kept):
    (tmp_path / "a.mat").write_bytes((hsi / "scenes/hydice.mat").read_bytes()[:kept])
    with pytest.raises(InputError, match=r"a\.mat is damaged"):
        geomir.open_scene(tmp_path / "a.mat")


def test_info_describes_real_scenes(hsi):
    about = geomir.info(hsi / "envi/ang20160910t185702_2rdn_img")["scene"]
    assert (about["bands"], about["pixel"]) == ("425 bands from 376.44 to 2500.1 nm", "15 m")
    assert geomir.info(hsi / "scenes")["first"]["size"] == "100 rows, 100 columns"
