"""RX: how unlike its background each pixel is, as a squared Mahalanobis distance."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from geomir.errors import InputError, UsageError
from geomir.spectral.background import Background
from geomir.spectral.devices import Device
from geomir.spectral.scanning import Cube, Scanner, Strips, score_window, usable, windows

WIDEST = 201

_TILE = 128
_RIDGE = 1e-9
"""Of the scene's covariance, for each pixel of a ring. It keeps a flat ring's factor real."""


@dataclass(frozen=True)
class Ring:
    """A pixel's local background: an outer square less an inner one, which guards the target.

    At the edge of a scene the squares keep their size, and stop being centred.
    """

    inner: int
    outer: int

    def __post_init__(self) -> None:
        if not (0 < self.inner < self.outer <= WIDEST and self.inner % 2 == self.outer % 2 == 1):
            raise UsageError(
                f"--window {self.inner},{self.outer} cannot be. Give two odd sides of up to "
                f"{WIDEST} pixels, the inner one first, like 7,21."
            )

    @classmethod
    def usual(cls, bands: int) -> "Ring":
        """Give 7 and 21, or a larger outer square if so many bands need one."""
        return cls(7, max(21, int(np.sqrt(1.5 * bands + 49) + 1) // 2 * 2 + 1))

    @property
    def pixels(self) -> int:
        return self.outer**2 - self.inner**2


def rx_strips(
    cube: Cube,
    background: Background,
    scanner: Scanner,
    ring: Ring | None = None,
    *,
    local_covariance: bool = True,
) -> Strips:
    """Score each pixel against the whole scene, or against the ring around it."""
    if ring is None:
        root = scanner.device.put(background.exact_whitening, "f4")
        score = partial(_distances, background.mean, root, scanner.device)
        return scanner.strips(partial(score_window, cube, background, score), windows(cube))
    if min(cube.shape[:2]) < ring.outer:
        raise InputError(
            f"A scene of {cube.shape[0]} by {cube.shape[1]} pixels is smaller than the outer "
            f"window of {ring.outer}. Use a smaller --window, or global RX."
        )
    if local_covariance and ring.pixels <= cube.shape[2]:
        wider = Ring.usual(cube.shape[2])
        raise UsageError(
            f"--window {ring.inner},{ring.outer} holds {ring.pixels} pixels, too few for the "
            f"covariance of {cube.shape[2]} bands. Use {wider.inner},{wider.outer}, or fewer bands."
        )
    job = _Local(cube, background, background.exact_whitening, ring, scanner.device)
    # Even a small scene is cut in two, for a second core.
    tile = _TILE, min(_TILE, -(-cube.shape[1] // 2))
    return scanner.strips(partial(job, local_covariance), windows(cube, tile))


def _distances(mean: np.ndarray, root: Any, device: Device, pixels: np.ndarray) -> np.ndarray:
    xp, distances = device.xp, [np.empty(0, np.float32)]
    width = 24 if len(mean) <= 96 else 48
    for some in device.centred(pixels, mean, np.result_type(pixels, np.float32).name):
        runs = device.in_runs(xp.asarray(some, dtype=xp.float32))
        white = xp.empty(runs.shape, dtype=xp.float32, device=device.name)
        # The root is triangular, so each panel of its columns needs only the bands so far.
        for end in range(width, len(mean) + width, width):
            panel = slice(end - width, end)
            xp.matmul(runs[..., :end], root[:end, panel], out=white[..., panel])
        distances.append(device.get(xp.linalg.vecdot(white, white)).ravel())
    return np.concatenate(distances)


@dataclass(frozen=True)
class _Local:
    cube: Cube
    background: Background
    root: np.ndarray
    ring: Ring
    device: Device

    def __call__(self, local_covariance: bool, rows: slice, cols: slice) -> np.ndarray:
        """Score one tile, which is read with the margin that its rings reach into."""
        outer, bands = self.ring.outer, self.cube.shape[2]
        ends = [
            _starts(np.array([own.start, own.stop - 1]), outer, size)
            for own, size in zip((rows, cols), self.cube.shape, strict=False)
        ]
        block = self.cube[tuple(slice(int(first), int(last) + outer) for first, last in ends)]
        whole = usable(block)
        # A leading 1 makes products hold the count and the sum too. Fill is all zeros.
        pixels = np.zeros((*whole.shape, bands + 2))
        pixels[whole, 0] = 1
        pixels[whole, 1:-1] = (block[whole] - self.background.mean) @ self.root
        down, across = (
            np.arange(own.start, own.stop) - first
            for own, (first, _) in zip((rows, cols), ends, strict=True)
        )
        if local_covariance:
            on_device = self.device.put(pixels, "f8")
            groups = np.array_split(across, -(-len(across) // self._columns_at_once))
            scores = np.hstack([self._slide(on_device, down, own) for own in groups])
        else:
            scores = self._from_local_means(pixels, down, across)
        return np.where(whole[down][:, across], scores, np.nan).astype(np.float32)

    @property
    def _columns_at_once(self) -> int:
        return max(1, self.device.values_at_once // (self.cube.shape[2] + 2) ** 2)

    def _slide(self, pixels: Any, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Move some columns' rings down the rows, adding what enters and taking what leaves.

        With the pixel itself as a last row below its ring's products, the last row of their
        Cholesky factor is the pixel less the ring's mean, whitened by the ring's scatter.
        """
        device, xp, size = self.device, self.device.xp, pixels.shape[2]
        signs = {self.ring.outer: 1, self.ring.inner: -1}
        spans = {
            side: device.put(_starts(cols, side, pixels.shape[1])[:, None] + np.arange(side), "i8")
            for side in signs
        }
        tops = {side: _starts(rows, side, len(pixels)).tolist() for side in signs}
        held: dict[int, set[int]] = {side: set() for side in signs}
        products = device.put(np.zeros((len(cols), size, size)), "f8")
        diagonal, own = products.reshape(len(cols), -1)[:, :: size + 1], device.put(cols, "i8")
        # Where fill leaves a ring too few pixels, the scene's own statistics stand in for the rest.
        enough, stand_ins, scores = min(self.ring.pixels, 2 * (size - 2)), 0, []
        for step, row in enumerate(rows.tolist()):
            moved = []
            for side, sign in signs.items():
                now = set(range(tops[side][step], tops[side][step] + side))
                moved += [(r, side, sign if r in now else -sign) for r in now ^ held[side]]
                held[side] = now
            if moved:
                runs = xp.concat([pixels[r][spans[side]] for r, side, _ in moved], axis=1)
                weights = np.repeat([sign for *_, sign in moved], [side for _, side, _ in moved])
                products += runs.mT @ (runs * device.put(weights[:, None], "f8"))
            present = products[:, 0, 0] - stand_ins
            needed = (enough - present).clip(min=0) + _RIDGE * self.ring.pixels
            diagonal += (needed - stand_ins)[:, None]
            stand_ins = needed
            products[:, -1] = pixels[row][own]
            products[:, -1, -1] = 1e200
            white = xp.linalg.cholesky(products)[:, -1, 1:-1]
            scores.append(xp.linalg.vecdot(white, white) * (products[:, 0, 0] - 1))
        return device.get(xp.stack(scores))

    def _from_local_means(self, pixels: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> Any:
        table = np.pad(pixels.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0), (0, 0)))

        def square(side: int) -> np.ndarray:
            top, left = _starts(rows, side, len(pixels)), _starts(cols, side, pixels.shape[1])
            bands = table[top + side] - table[top]
            return bands[:, left + side] - bands[:, left]

        sums = square(self.ring.outer) - square(self.ring.inner)
        white = (pixels[rows][:, cols] - sums / np.maximum(sums[..., :1], 1))[..., 1:]
        return np.vecdot(white, white)


def _starts(centres: np.ndarray, side: int, size: int) -> np.ndarray:
    return np.clip(centres - side // 2, 0, size - side)
