"""Plain, checked, unchangeable data."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from geomir.errors import UsageError


class Record(BaseModel):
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
