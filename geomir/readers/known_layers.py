"""Facts about the layers of land products, under the names that their providers give them.

NASA's HDF4 tiles, AppEEARS and Earth Engine each spell a layer differently. One name here lets a
model that was trained on one of them map another.
"""

import re
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """Which codes of a quality layer leave a pixel usable."""

    reason: str
    keep: tuple[int, ...]
    bits: tuple[int, int] | None = None


_COLOURS = ("red", "nir", "blue", "green", "nir2", "swir1", "swir2")
_VI = r"(?:cmg_0_05_deg_)?(?:(?:\d+_?k?m_)?(?:16_days|monthly)_)"

_BANDS = {
    **{rf"sur_refl_b0{n}(_1)?": name for n, name in enumerate(_COLOURS, start=1)},
    **{rf"{_VI}{name}_reflectance": name for name in _COLOURS[:3]},
    rf"{_VI}mir_reflectance": "swir2",
    rf"{_VI}?ndvi": "ndvi",
    rf"{_VI}?evi": "evi",
}
_ANGLES = {
    rf"sur_refl_szen|solarzenith(_1)?|{_VI}sun_zenith_angle": "sza",
    rf"sur_refl_vzen|sensorzenith(_1)?|viewzenith|{_VI}view_zenith_angle": "vza",
    rf"sur_refl_raz|relativeazimuth|{_VI}relative_azimuth_angle": "raa",
    r"solarazimuth(_1)?": "saa",
    r"sensorazimuth(_1)?": "vaa",
}
_PRODUCED = Rule("quality", (0, 1), (0, 1))
_QUALITY = {
    # MOD09. A cloud state of 3 means "not set, assumed clear".
    r"sur_refl_state_\d+m|state_1km(_1)?|stateqa|state": (
        Rule("cloud", (0, 3), (0, 1)),
        Rule("shadow", (0,), (2, 2)),
    ),
    r"sur_refl_qc_\d+m|qc_\d+m(_1)?": (_PRODUCED,),
    # MOD13. Reliability 2 is snow, and 3 is cloud.
    rf"{_VI}?pixel_reliability|summaryqa": (Rule("quality", (0, 1)),),
    rf"{_VI}?vi_quality|detailedqa": (_PRODUCED,),
    # Landsat Collection 2: fill, dilated cloud, cirrus and cloud, and then shadow.
    r"qa_pixel": (Rule("cloud", (0,), (0, 3)), Rule("shadow", (0,), (4, 4))),
    # Sentinel-2. Its classes 2 and 4 to 7 are dark ground, plants, soil, water and unknown.
    r"scl": (Rule("cloud", (2, 4, 5, 6, 7)),),
    r"qa60": (Rule("cloud", (0,), (10, 11)),),
    # MCD12Q2: best, good, fair, poor.
    r"qa_overall(_\d)?": (Rule("quality", (0, 1, 2)),),
}
_UNKNOWN_QUALITY = r"(.*_)?(qa|qc)\d*(_.*)?|quality(_.*)?|fmask"
_BOOKKEEPING = (
    r".*day_?of_?(the_)?year|range_1|(orbit|granule)_pnt.*"
    r"|(num_observations|obscov|iobs_res|gflags)(_.*)?"
)

REFLECTANCE_SCALE = 1e-4
REFLECTANCE_FILL = -28672
PRODUCT = re.compile(r"(?<![A-Za-z0-9])M[OYC]D\d\d[A-Z][A-Z0-9](?![A-Za-z0-9])")

# Files whose tags are known to be absent or wrong, by their names.
_CORRECTIONS: dict[str, dict[str, Any]] = {
    # NASA Earth Observations, which declares 0.
    r"_(rgb|gs)_(3600x1800|1440x720|720x360|360x180)\.tiff?$": {"dtype": "uint8", "nodata": 255},
    # MOD04 as LAADS reprojects it.
    r"^M[OY]D04_(?!.*(QA|Flag)).*\.pssg.*(Optical_Depth|AOD_550)": {
        "dtype": "int16",
        "nodata": -9999,
        "scale": 0.001,
    },
}


def corrections(file_name: str, dtype: str) -> dict[str, Any]:
    named = (own for name, own in _CORRECTIONS.items() if re.search(name, file_name, re.I))
    return next((own for own in named if own["dtype"] == dtype), {})


def band_name(layer: str) -> str | None:
    """Give geomir's name for a known band or angle."""
    return next((name for known, name in (_BANDS | _ANGLES).items() if _is(known, layer)), None)


def is_modis_reflectance(layer: str) -> bool:
    return _is(rf"sur_refl_b0\d(_1)?|{_VI}\w+_reflectance", layer)


def quality_rules(layer: str, product: str = "") -> tuple[Rule, ...] | None:
    """Give a quality layer's rules, which may be unknown and so empty, or None for other layers."""
    if product[3:5] == "09" and _is("qa", layer):
        return (_PRODUCED,)
    known = next((rules for name, rules in _QUALITY.items() if _is(name, layer)), None)
    return known or (() if _is(_UNKNOWN_QUALITY, layer) else None)


def is_index_quality(layer: str) -> bool:
    return _is(rf"summaryqa|detailedqa|{_VI}?(pixel_reliability|vi_quality)", layer)


def is_bookkeeping(layer: str) -> bool:
    return _is(_BOOKKEEPING, layer)


def _is(pattern: str, layer: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]+", "_", layer.lower()).strip("_")))
