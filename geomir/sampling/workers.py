"""The three places where a task can run: threads, processes, or the workers of a dask cluster."""

import io
import logging
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import dask
import psutil
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from geomir.errors import (
    GeomirError,
    ServiceError,
    UsageError,
    WorkerError,
    needing,
    without_secrets,
)
from geomir.heap import keep_freed_memory

log = logging.getLogger("geomir")

Task = Callable[..., Any]

alone: ContextVar[bool] = ContextVar("alone", default=False)
"""Whether this thread has just one core, because its like run on the others."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
"""loky would take 300 MB for a leak, and restart a worker that has only imported torch."""
_CONNECT_S = 5
_DIED = "A worker died, perhaps for lack of memory. Run it again with fewer or larger workers."


def cores() -> int:
    number = dask.config.get("num_workers", None) or CPU_COUNT
    if not str(number).isdigit():
        raise UsageError(f"DASK_NUM_WORKERS is {number}. Set it to a number of cores.")
    return int(number)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the numerical libraries to one core, as they are in a worker, for the same result."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield


class Workers(Protocol):
    """They all run one task, on different arguments."""

    lanes: int

    def submit(self, arguments: tuple[Any, ...]) -> "Future[Any]": ...

    def result(self, future: "Future[Any]") -> Any: ...

    def close(self) -> None: ...


class Threads:
    def __init__(self, task: Task, lanes: int, *, task_has_threads: bool = False) -> None:
        self.task, self.lanes, self._shares = task, lanes, task_has_threads
        self._pool = ThreadPoolExecutor(lanes)

    def submit(self, arguments: tuple[Any, ...]) -> "Future[Any]":
        context = copy_context()
        context.run(alone.set, not self._shares)
        return self._pool.submit(context.run, self.task, *arguments)

    def result(self, future: "Future[Any]") -> Any:
        return future.result()

    def close(self) -> None:
        """A task with threads of its own may be long, and Ctrl-C should not wait for it."""
        self._pool.shutdown(wait=not self._shares, cancel_futures=True)


class Processes:
    """Unlike the standard library's, loky's do not run the user's script again."""

    def __init__(self, task: Task, lanes: int) -> None:
        import loky

        self.lanes, self._unfetched = lanes, 0
        self._pool = loky.ProcessPoolExecutor(
            lanes,
            initializer=_adopt,
            initargs=(_named(task), os.getpid()),
            env=_ONE_THREAD | _ROOM_TO_GROW,
        )

    def submit(self, arguments: tuple[Any, ...]) -> "Future[Any]":
        self._unfetched += 1
        try:
            return self._pool.submit(_piece, None, _packed(arguments))
        except BrokenExecutor:
            raise WorkerError(_DIED) from None

    def result(self, future: "Future[Any]") -> Any:
        try:
            answer = future.result()
        except BrokenExecutor:
            raise WorkerError(_DIED) from None
        self._unfetched -= 1
        return _unpacked(*answer)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=bool(self._unfetched))


class Cluster:
    lanes = 1000
    """Results wait on the workers, which may not even have started yet."""

    def __init__(self, task: Task, client: Any) -> None:
        # As a task's result, and not scattered data, it outlives the worker that holds it.
        self._client, self._task = client, client.submit(bytes, _named(task), pure=False)

    @classmethod
    def active(cls, task: Task) -> "Cluster | None":
        if alone.get() or "distributed" not in sys.modules:
            return None
        try:
            return cls(task, sys.modules["distributed"].default_client())
        except ValueError:
            return None

    def submit(self, arguments: tuple[Any, ...]) -> "Future[Any]":
        return self._client.submit(_piece, self._task, _packed(arguments), pure=False)

    def result(self, future: "Future[Any]") -> Any:
        from distributed import CancelledError, KilledWorker

        try:
            return _unpacked(*future.result())
        except KilledWorker:
            raise WorkerError(_DIED) from None
        except CancelledError:
            raise WorkerError("The scheduler has gone. Start it, and run this again.") from None

    def close(self) -> None:
        """The scheduler forgets tasks once nothing refers to them."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at an address the active one."""
    with needing("cluster", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError):
        raise ServiceError(
            f"No dask scheduler answers at {without_secrets(address)}. Start one with dask "
            "scheduler, and give the address that it prints."
        ) from None
    with client:
        if not client.nthreads():
            log.warning("The scheduler has no workers yet. The job waits for them.")
        yield


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A worker has a working folder of its own."""
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def _packed(value: Any) -> bytes:
    """Only for sending to our own workers. It is never written to a file."""
    _Packer(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _named(task: Task) -> bytes:
    """Workers keep their last task, with what it has read. A later job must not look the same."""
    return _packed((task, uuid.uuid4()))


_adopted: list[bytes] = []
_task_in = lru_cache(maxsize=1)(pickle.loads)


def _adopt(task: bytes, parent: int) -> None:
    def follow() -> None:
        with suppress(psutil.Error):
            psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    keep_freed_memory()
    _adopted.append(task)
    threading.Thread(target=follow, daemon=True).start()


def _piece(task: bytes | None, arguments: bytes) -> tuple[Any, list[str]]:
    """Give a result, and the notes that are for the user's screen and not the worker's."""
    notes: list[str] = []
    thread, token = threading.get_ident(), alone.set(True)

    def passes(record: logging.LogRecord) -> bool:
        notes.extend([record.getMessage()] * (record.thread == thread))
        return record.thread != thread

    log.addFilter(passes)
    try:
        return _task_in(task or _adopted[0])[0](*pickle.loads(arguments)), notes
    except GeomirError as error:
        return type(error)(str(error)), notes  # Without its causes, which may not travel.
    finally:
        log.removeFilter(passes)
        alone.reset(token)


def _unpacked(result: Any, notes: list[str]) -> Any:
    for note in notes:
        log.warning("%s", note)
    if isinstance(result, GeomirError):
        raise result
    return result
