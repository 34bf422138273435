"""Scoring whitened pixels against known signatures. A pixel's score is that of its best one."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors along the last axis to length 1. A zero stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def matched_filter(pixels: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Give how far each pixel lies along a signature, in standard deviations of the background."""
    return np.stack([pixels @ own for own in unit(np.atleast_2d(signatures))]).max(axis=0)


def ace(pixels: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Give the cosine of the angle to a signature. Squared, it would reward the opposite too."""
    return matched_filter(unit(pixels), signatures)
