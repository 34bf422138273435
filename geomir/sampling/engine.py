"""Running the pieces of a job side by side, with their results streaming back in order."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice, starmap
from multiprocessing import current_process
from typing import Any, NamedTuple, TypeVar

import psutil

from geomir import journal
from geomir.errors import InputError, MismatchError, unreachable
from geomir.journal import Journal
from geomir.lookahead import ahead
from geomir.sampling.workers import Cluster, Processes, Threads, Workers, alone, cores

T = TypeVar("T")

TRIAL_S, WORTH_S = 2.0, 15.0
"""How long threads are tried, and how much work must be left to pay for starting processes."""
_BUSY = 0.85
_BYTES_A_PROCESS = 1.5e9
_MOST_FAILURES = 20
"""Past this many bad files, the fault is likely in all of them."""


def in_threads(
    task: Callable[..., T], arguments: Iterable[tuple[Any, ...]], per_worker: int
) -> Iterator[T]:
    """Share out small calls that release the GIL, holding only a few results for each core."""
    if alone.get():
        return starmap(task, arguments)

    def on_one_core(own: tuple[Any, ...]) -> T:
        alone.set(True)
        return task(*own)

    return ahead(on_one_core, arguments, threads=cores(), depth=per_worker * cores())


class Piece(NamedTuple):
    arguments: tuple[Any, ...]
    notes: Journal = Journal()
    """Where its result is kept, which must then be plain arrays."""


def spread(
    task: Callable[..., T], pieces: Sequence[Piece], *, one_by_one: bool = False, here: bool = False
) -> Generator[T, None, None]:
    """Run pieces on the active cluster, or else on this machine, except those that are kept.

    On this machine they start in threads, or `one_by_one` if they have threads of their own. They
    move to processes if that leaves cores idle, unless what they need is `here`: in this process's
    memory, or on its GPU.

    A bad file does not stop work that can be kept. It is named at the end.
    """
    failures: dict[str, None] = {}
    with ExitStack() as stack:
        lanes = 1 if one_by_one else cores()
        first = Cluster.active(task) or Threads(task, lanes, task_has_threads=one_by_one)
        stays = here or isinstance(first, Cluster) or current_process().daemon
        queue = _Queue(task, stack, first, len(pieces), not stays)
        for piece, get in queue.through(pieces):
            try:
                result = get()
            except InputError as error:
                if isinstance(error, MismatchError) or not piece.notes.folder:
                    raise
                if len(failures := failures | {str(error): None}) >= _MOST_FAILURES:
                    break
            if not failures:
                yield result
    if failures:
        kept = (folder := journal.current.get().folder) and folder.exists()
        advice = ["The rest of the work is kept, and the next run goes on from it."] * bool(kept)
        raise InputError("\n".join([*failures, *advice]))


@dataclass
class _Job:
    piece: Piece
    workers: Workers
    future: "Future[Any] | None"
    """None, if the result is kept."""


@dataclass
class _Queue:
    task: Callable[..., Any]
    stack: ExitStack
    workers: Workers
    left: int
    may_move: bool
    jobs: deque[_Job] = field(default_factory=deque)
    computed: int = 0
    begun: float = field(default_factory=time.monotonic)
    spent: float = field(default_factory=time.process_time)

    def through(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Callable[[], Any]]]:
        """Yield each piece in turn, with a way to wait for its result."""
        self.stack.callback(self.workers.close)
        self.stack.callback(self.jobs.clear)
        waiting = iter(pieces)
        while self.left:
            for piece in islice(waiting, 3 * self.workers.lanes - 1 - len(self.jobs)):
                future = None if piece.notes.is_kept else self.workers.submit(piece.arguments)
                self.jobs.append(_Job(piece, self.workers, future))
            yield self.jobs[0].piece, self._first
            self.jobs.popleft()
            self.left -= 1

    def _first(self) -> Any:
        job = self.jobs[0]
        if not job.future and (kept := job.piece.notes.recall()):
            return kept
        job.future = job.future or job.workers.submit(job.piece.arguments)
        while self.may_move and not job.future.done():
            self._consider_moving()
            with suppress(TimeoutError):
                job.future.exception(0.2)
        try:
            result = job.workers.result(job.future)
        except (FileNotFoundError, PermissionError) as error:
            raise unreachable(error.filename) from error
        self.computed += 1
        job.piece.notes.keep(result)
        return result

    def _consider_moving(self) -> None:
        if (elapsed := time.monotonic() - self.begun) <= TRIAL_S:
            return
        lanes = min(cores(), self.left, int(psutil.virtual_memory().available / _BYTES_A_PROCESS))
        idle = time.process_time() - self.spent < _BUSY * lanes * elapsed
        if lanes > 1 and idle and elapsed * self.left > WORTH_S * max(self.computed, 1):
            self.workers, self.may_move = Processes(self.task, lanes), False
            self.stack.callback(self.workers.close)
            for job in self.jobs:
                if job.future and job.future.cancel():
                    job.workers, job.future = self.workers, self.workers.submit(job.piece.arguments)
