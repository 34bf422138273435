"""Keeping the parts of a model in one flat mapping of names to arrays."""

from collections.abc import Mapping
from typing import Any

Arrays = dict[str, Any]
"""Arrays by name. Only a model that wraps a user's regressor holds anything else."""


def under(prefix: object, part: Any) -> Arrays:
    """Name a mapping's arrays, or a dataclass's, like ``prefix.name``."""
    arrays = part if isinstance(part, Mapping) else vars(part)
    return {f"{prefix}.{name}": value for name, value in arrays.items()}


def within(prefix: object, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): own for name, own in arrays.items() if name.startswith(start)}
