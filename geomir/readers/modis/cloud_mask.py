"""The first byte of the MOD35 cloud mask."""

import numpy as np

MEANINGS = ("night", "unclassified", "cloud", "snow", "glint")
WITHOUT = MEANINGS[:1]
"""What can still be masked in a granule that has no cloud mask."""


def mask_codes(first_byte: np.ndarray) -> np.ndarray:
    """Give 0 for a usable pixel, or else 1 plus the position of its reason in `MEANINGS`."""
    bits = first_byte.view(np.uint8)  # It is stored signed.
    determined = bits & 0b1 != 0
    reasons = [
        determined & (bits & 0b1000 == 0),
        ~determined,
        bits & 0b100 == 0,  # Cloudy or uncertain. The other two classes are clear enough.
        bits & 0b100000 == 0,
        bits & 0b10000 == 0,
    ]
    return np.select(reasons, list(np.arange(1, len(MEANINGS) + 1, dtype=np.uint8)), np.uint8(0))
