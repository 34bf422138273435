"""RX against Spectral Python, and the time and memory of ``detect`` on large simulated scenes.

It writes a scene of 11 GB into the temporary folder. ``--short`` leaves that one out.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import spectral
from timing import best_of, report

import geomir
from geomir.simulate.minefield import Minefield
from geomir.simulate.surveys import Study, write_envi

PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def scene(side: int, bands: int) -> np.ndarray:
    """Mix smooth spectra and add noise, for a covariance as ill-conditioned as a real one."""
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(12, bands)).cumsum(axis=1) * 0.5 ** np.arange(12)[:, None]
    cube = rng.standard_normal((side, side, 12), np.float32) @ spectra.astype(np.float32)
    return cube + 50 + 0.01 * rng.standard_normal(cube.shape, np.float32)


def against_spy(side: int, bands: int, window: tuple[int, int] | None) -> None:
    # Spectral Python sums float32 in float32, and needs float64 to give the right answer.
    cube = scene(side, bands)
    exact, runs = cube.astype(float), 1 if window else 5
    with contextlib.redirect_stdout(io.StringIO()):
        np.testing.assert_allclose(geomir.rx(cube, window), spectral.rx(exact, window=window), 2e-3)
        theirs = best_of(runs, lambda: spectral.rx(exact, window=window))
    ours = best_of(7, lambda: geomir.rx(cube, window, device="cpu"))
    job = f"{'local' if window else 'global'} RX, {side} x {side} x {bands}"
    report(job, ours, "SPy", theirs, f"{theirs / ours:.1f} times as fast")
    if not window:
        pixels = exact.reshape(-1, bands)
        floor = best_of(runs, lambda: pixels.T @ pixels)
        report("", ours, "covariance", floor, f"{ours / floor:.1f} times the time")


def detect(folder: Path, lines: int, *options: object) -> None:
    path = folder / f"long{lines}"
    if not path.with_suffix(".hdr").exists():
        tile = np.tile(Minefield((250, 500)).flight(9).radiance, (1, 4, 1))
        write_envi(path, tile, (612_000, 3_830_000), 10)
        header, block = path.with_suffix(".hdr"), path.with_suffix(".img").read_bytes()
        header.write_text(header.read_text().replace("lines = 250", f"lines = {lines}"))
        with path.with_suffix(".img").open("wb") as file:
            file.writelines([block] * (lines // 250))
    words = ["-m", "geomir", "detect", path.with_suffix(".hdr"), *options, "--out", folder / "out"]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", PEAK, sys.executable, *map(str, words), "--overwrite", "--quiet"],
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, peak = time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024
    model = Path(str(options[-1])).stem if options else "rx"
    print(f"detect, {lines:,} x 2,000 x 70, {model}: {seconds:.1f} s, {peak:.0f} MiB", flush=True)


def main() -> None:
    for side, bands in ((100, 205), (500, 205), (1000, 70), (2000, 70)):
        against_spy(side, bands, None)
    for side, bands in ((32, 205), (64, 70)):
        against_spy(side, bands, (7, 21))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Study(scenes=2).write(folder)
        bags = geomir.bag_chips(folder / "mines.geojson", folder / "scenes", emissivity=True)
        for name in ("auto", "noisy-or"):
            geomir.train(bags, name, out=folder / f"{name}.safetensors")
        detect(folder, 2000, "--model", folder / "noisy-or.safetensors")
        for lines in (2000,) if "--short" in sys.argv else (2000, 20_000):
            detect(folder, lines)
            detect(folder, lines, "--model", folder / "auto.safetensors")


if __name__ == "__main__":
    main()
