"""How bags were made. A recipe is saved with the bags, copied into the model, and replayed."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geomir.errors import MismatchError, UsageError, listing
from geomir.units import distance_text


class Record(BaseModel):
    """Plain, checked, unchangeable data."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Build from what a user passed, naming the option that is wrong."""
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            option = re.sub("_[ms]$", "", str(first["loc"][0])).replace("_", "-")
            raise UsageError(f"--{option} {first['input']}: {first['msg']}.") from None


class Quantity(Record):
    """A feature or a label."""

    name: str
    unit: str = ""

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

    nodata: float | None = None
    scale: float | dict[str, float] | None = None
    offset: float | dict[str, float] | None = None
    crs: str | None = None
    time_pattern: str | None = None
    rename: dict[str, str] | None = None
    quality: Quality | None = None

    def overridden_by(self, other: "Reading") -> "Reading":
        return self.model_copy(update={key: value for key, value in other if value is not None})


class Recipe(Record):
    """Everything that it takes to make the same kind of bag again."""

    kind: Literal["sites"] = "sites"
    features: tuple[Quantity, ...] = ()
    masks: tuple[str, ...] = ()
    reading: Reading = Reading()
    radius_m: float = Field(gt=0, le=1e6)
    pixels: int | None = Field(gt=0)
    """The size of each bag's random sample. None keeps every pixel."""
    min_pixels: int = Field(gt=0)
    seed: int = Field(ge=0)
    label: Quantity | None = None
    window_s: float = Field(default=0, ge=0)
    min_readings: int = Field(default=1, gt=0)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def require_features(
        self, offered: Sequence[Quantity], holder: object, *, and_no_others: bool = False
    ) -> None:
        """Insist that `holder` has each of these features, in the same unit."""
        units = {feature.name: feature.unit for feature in offered}
        if lacking := [name for name in self.feature_names if name not in units]:
            raise MismatchError(
                f"{holder} lacks {listing(lacking)}; it has {listing(units)}. "
                "Use rasters of one product, or make the bags with --bands that all of them have."
            )
        if and_no_others and (more := [name for name in units if name not in self.feature_names]):
            raise MismatchError(
                f"{holder} has {listing(more)}, which earlier rasters lack. Use rasters of one "
                f"product, or pass --bands {','.join(self.feature_names)}."
            )
        for feature in self.features:
            if units[feature.name] != feature.unit:
                raise MismatchError(
                    f"{holder} has {feature.name} in {units[feature.name] or 'no stated unit'}, "
                    f"but it is needed in {feature.unit or 'no stated unit'}. "
                    "Use rasters of one product."
                )

    def require_masks(self, offered: Sequence[str], holder: object) -> None:
        if lacking := [mask for mask in self.masks if mask not in offered]:
            raise MismatchError(
                f"The model was trained on pixels screened for {listing(lacking)}, and {holder} "
                "has no such mask. For MODIS, put each granule's MOD35 or MYD35 file beside it."
            )

    def require_alike(self, other: "Recipe", holder: object) -> None:
        """Insist that bags made by `other` are what a model of this recipe knows."""
        self.require_features(other.features, holder)
        self.require_masks(other.masks, holder)
        if other.radius_m != self.radius_m:
            raise MismatchError(
                f"{holder} has a radius of {distance_text(other.radius_m)}, and the model knows "
                f"{distance_text(self.radius_m)}. Make the bags with --radius {self.radius_m:g}."
            )
