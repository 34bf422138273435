"""How bags were made. A recipe is saved with the bags, copied into the model, and replayed."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from geomir.bags.calendar import Calendar
from geomir.bags.covariates import Covariate
from geomir.bags.record import Record
from geomir.errors import MismatchError, UsageError, listing
from geomir.units import distance_text

CROP_MASK = "crop mask"
Masked = tuple[str, tuple[str, ...]]
"""The name of a source of pixels, and its masks. The dates in one file share a name."""

_ADD_MASKS = "Add their quality layers, or MOD35 or MYD35 files, or else leave them out."


class Quantity(Record):
    """A feature or a label."""

    name: str
    unit: str = ""
    wavelength_nm: float | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class Quality(Record):
    """A band of codes that masks pixels, and is never a feature."""

    band: str
    keep: tuple[int, ...]
    bits: tuple[int, int] | None = None
    """The first and last bit of the field to compare. Without it, the whole value."""


class Reading(Record):
    """What a plain raster's own tags leave out or get wrong."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    nodata: float | None = None
    scale: float | dict[str, float] | None = None
    offset: float | dict[str, float] | None = None
    crs: str | None = None
    time_pattern: str | None = None
    rename: dict[str, str] | None = None
    quality: Quality | None = None
    reader: str | None = None
    """The name of satpy's reader, if the files are for that."""

    def require_plain(self, subject: str) -> None:
        if self != Reading(reader=self.reader):
            raise UsageError(
                f"{subject}, which carries its own calibration and position. "
                "--nodata, --scale, --offset and --raster-crs are for plain rasters."
            )

    def overridden_by(self, other: "Reading") -> "Reading":
        return self.model_copy(update={key: value for key, value in other if value is not None})


class Spectra(Record):
    """How a scene's bands become a chip's features."""

    bands: tuple[Quantity, ...]
    stored: int
    """How many bands the files held. Bands that have only numbers are known by it."""
    bins: tuple[int, ...]
    """How many of the bands, in order, are averaged into each feature."""
    emissivity: float | None = None
    """The greatest emissivity, if radiance is turned into apparent emissivity."""


class Chipping(Record):
    """Where chips are cut."""

    chip: int = Field(gt=0, le=101)
    halo: str
    window: tuple[int, int] | None = None
    """The inner and outer side of local RX, or None for global RX."""
    positives: Literal["truth", "peaks"] = "truth"
    negatives: int = Field(gt=0)


class Photos(Record):
    """How photos become features."""

    encoder: str
    fingerprint: str = ""
    """Of the encoder's weights. One name can come to mean others, and a folder can move."""
    crops: tuple[Annotated[float, Field(ge=0.1, lt=1)], ...] = ()
    """The sides of crops, as shares of the photo's."""


class Recipe(Record):
    """Everything that it takes to make the same kind of bag again."""

    kind: Literal["sites", "zones", "chips", "table"] = "sites"
    features: tuple[Quantity, ...] = ()
    """The bands. With a calendar, each is a feature in every slot."""
    masks: tuple[str, ...] = ()
    reading: Reading = Reading()
    pixels: int | None = Field(gt=0)
    """The size of each bag's random sample. None keeps every pixel."""
    min_pixels: int = Field(gt=0)
    seed: int = Field(ge=0)
    label: Quantity | None = None

    radius_m: float = Field(default=0, ge=0, le=1e6)
    """Around sites. For zones, half the side of a square as large as a typical one."""
    window_s: float = Field(default=0, ge=0)
    min_readings: int = Field(default=1, gt=0)

    calendar: Calendar | None = None
    mask_values: tuple[float, ...] | None = None
    mask_share: float = Field(default=0.5, gt=0, le=1)

    spectra: Spectra | None = None
    chipping: Chipping | None = None

    photos: Photos | None = None
    covariates: tuple[Covariate, ...] = ()

    @property
    def replayed_reading(self) -> Reading:
        """How to read new rasters. A CRS given for the old ones says nothing of where they lie."""
        return self.reading.model_copy(update={"crs": None})

    @property
    def band_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def feature_names(self) -> list[str]:
        if not self.calendar:
            return self.band_names
        return [f"{band}@{slot}" for band in self.band_names for slot in self.calendar.names]

    def require_features(self, offered: Sequence[Quantity], holder: object) -> None:
        """Insist that `holder` has each of these bands, in the same unit."""
        units = {feature.name: feature.unit for feature in offered}
        if lacking := [name for name in self.band_names if name not in units]:
            raise MismatchError(
                f"{holder} lacks {listing(lacking)}; it has {listing(units)}. "
                "Use rasters of one product, or make the bags with --bands that all of them have."
            )
        for feature in self.features:
            if units[feature.name] != feature.unit:
                raise MismatchError(
                    f"{holder} has {feature.name} in {units[feature.name] or 'no stated unit'}, "
                    f"but it is needed in {feature.unit or 'no stated unit'}. "
                    "Use rasters of one product."
                )

    def require_masks(self, offered: Sequence[str], holder: object) -> None:
        if CROP_MASK in self.masks and CROP_MASK not in offered:
            raise MismatchError("The model was trained on pixels within a crop mask. Pass --mask.")
        if lacking := [mask for mask in self.masks if mask not in offered]:
            raise MismatchError(
                f"The model was trained on pixels screened for {listing(lacking)}, and {holder} "
                "has no such mask. Put its quality layer, or its MOD35 or MYD35 file, beside it."
            )

    def require_photos(self, offered: Photos | None, holder: object) -> None:
        own = self.photos
        if own and (not offered or offered.model_copy(update={"encoder": own.encoder}) != own):
            crops = " --crops " + ",".join(map(str, own.crops)) if own.crops else ", and no --crops"
            raise MismatchError(
                f"{holder} is not of photos with the same encoder's weights and crops. "
                f"Make the bags with --encoder {own.encoder}{crops}."
            )

    def require_alike(self, other: "Recipe", holder: object) -> None:
        """Insist that bags made by `other` are what a model of this recipe knows."""
        if other.kind != self.kind:
            raise MismatchError(f"{holder} is of {other.kind}, and the model of {self.kind}.")
        self.require_photos(other.photos, holder)
        self.require_features(other.features, holder)
        self.require_masks(other.masks, holder)
        if self.kind == "sites" and other.radius_m != self.radius_m:
            raise MismatchError(
                f"{holder} has a radius of {distance_text(other.radius_m)}, and the model knows "
                f"{distance_text(self.radius_m)}. Make the bags with --radius {self.radius_m:g}."
            )
        for option in ("nodata", "scale", "offset"):
            value = getattr(self.reading, option)
            if value is not None and repr(getattr(other.reading, option)) != repr(value):
                raise MismatchError(
                    f"The model's bags were made with --{option} {value}, and need it in {holder}."
                )
        if self.spectra and other.spectra and self.spectra != other.spectra:
            raise MismatchError(
                f"{holder} has other bands than the model, or another --bin or --emissivity. "
                "See the recipes of both with geomir info."
            )
        if self.mask_values and other.mask_values != self.mask_values:
            values = ",".join(f"{value:g}" for value in self.mask_values)
            raise MismatchError(f"{holder} is of other crops. Make it with --mask-values {values}.")
        if self.calendar:
            theirs = other.calendar.names if other.calendar else []
            shared = [name for name in theirs if name in self.calendar.names]
            if shared != [name for name in self.calendar.names if name in theirs]:
                raise MismatchError(
                    f"{holder} is of another season. Make it with --season {self.calendar.season}."
                )
            self.calendar.require(shared, holder)


def common_masks(sources: Sequence[Masked], remedy: str = _ADD_MASKS) -> tuple[str, ...]:
    """Give the masks of some sources of pixels, which must all have the same ones.

    Else a few bags would keep their clouds, and the model could not ask for a mask when it maps.
    """
    every = tuple(dict.fromkeys(mask for _, own in sources for mask in own))
    if bare := {name: own for name, own in sources if set(own) != set(every)}:
        whole = {name for name, own in sources if set(own) == set(every)}
        lacking = [mask for mask in every if any(mask not in own for own in bare.values())]
        names = ["some dates in " * (name in whole) + name for name in bare]
        raise MismatchError(
            f"The other pixels are screened for {listing(lacking)}, but not those of "
            f"{listing(names, 5)}. {remedy}"
        )
    return every
