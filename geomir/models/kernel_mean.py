"""Kernel mean embeddings: a bag as the whole distribution of its pixels."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geomir import ragged
from geomir.bags import Bags
from geomir.models.kernels import KernelModel
from geomir.models.packing import Arrays
from geomir.models.scaling import Scaler
from geomir.models.statistics import squared_distances

_PIXELS_AT_ONCE = 2048


@dataclass(eq=False, repr=False, kw_only=True)
class KernelMean(KernelModel):
    """Describes a bag by how like its pixels are to each of some training pixels, the anchors."""

    name = "kernel-mean"

    anchors: Annotated[int, Field(gt=0, le=10_000)] = 500
    pooling: Literal["mean", "max"] = "mean"
    """Whether all of a bag's pixels count for an anchor, or only the nearest."""

    def _prepare(self, scaler: Scaler, bags: Bags) -> Arrays:
        pixels, counts = scaler(bags.features[:], bags.counts), bags.counts
        rng, number = np.random.default_rng(self.random_state), min(self.anchors, len(pixels))
        # Each bag is as likely as any other to give an anchor, whatever its size.
        chances = np.repeat(1 / counts, counts)
        anchors = pixels[rng.choice(len(pixels), number, replace=False, p=chances / chances.sum())]
        apart = squared_distances(anchors.astype(float), anchors.astype(float))
        arrays = {"anchors": anchors, "anchor_rate": np.array([2 / (apart.mean() or 1)], "f4")}
        if self.pooling == "mean":
            # In this basis, the distance between two bags is their maximum mean discrepancy.
            values, vectors = np.linalg.eigh(np.exp(-arrays["anchor_rate"] * apart))
            arrays["basis"] = (vectors / np.sqrt(np.maximum(values, 0) + 1e-3)).astype("f4")
        return arrays

    def _summarise(self, arrays: Arrays, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        pool = np.add if self.pooling == "mean" else np.maximum
        owner = np.repeat(np.arange(len(counts)), counts)
        pooled = np.zeros((len(counts), len(arrays["anchors"])))
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            own = slice(start, start + _PIXELS_AT_ONCE)
            likeness = squared_distances(arrays["anchors"], pixels[own])
            np.exp(likeness * -arrays["anchor_rate"], out=likeness)
            firsts = ragged.runs(owner[own])[0]
            bags = owner[own][firsts]
            pooled[bags] = pool(pooled[bags], pool.reduceat(likeness, firsts, axis=1).T)
        return pooled / counts[:, None] @ arrays["basis"] if self.pooling == "mean" else pooled
