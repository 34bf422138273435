"""What the benchmarks share."""

import time
from collections.abc import Callable


def best_of(runs: int, job: Callable[[], object]) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds, default=float("inf"))


def report(job: str, ours_s: float, peer: str, peer_s: float, ratio: str) -> None:
    print(f"{job:<40}{ours_s:7.3f} s  {peer:<13}{peer_s:7.3f} s  {ratio}", flush=True)
