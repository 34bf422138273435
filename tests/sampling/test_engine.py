import logging
import os
import threading
import time
from contextlib import closing

import dask
import numpy as np
import pytest

from geomir import journal
from geomir.errors import InputError, MismatchError, WorkerError
from geomir.sampling import engine
from geomir.sampling.engine import Piece, in_threads, spread
from geomir.sampling.workers import Processes


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(engine, "TRIAL_S", 0.05)
    monkeypatch.setattr(engine, "WORTH_S", 0)
    monkeypatch.setattr(journal, "GRACE_S", 0)
    with dask.config.set(num_workers=2):
        yield


def test_results_keep_their_order():
    assert list(in_threads(pow, ((n, 2) for n in range(50)), 3)) == [n**2 for n in range(50)]
    assert list(spread(pow, [Piece((n, 2)) for n in range(50)])) == [n**2 for n in range(50)]


def test_tasks_that_have_not_begun_are_dropped_when_the_caller_gives_up():
    begun, released = [], threading.Event()

    def task(number):
        begun.append(number)
        return number < 1 or released.wait()

    with dask.config.set(num_workers=1):
        results = in_threads(task, ((n,) for n in range(99)), per_worker=20)
        next(results)
        threading.Timer(0.3, released.set).start()
        results.close()
    assert len(begun) <= 2


@pytest.mark.parametrize("here", [False, True])
def test_work_that_leaves_cores_idle_moves_to_processes_with_its_notes(eager, caplog, here):
    def task(number):
        time.sleep(0.15)
        logging.getLogger("geomir").warning("piece %d", number)
        return number, os.getpid()

    numbers, pids = zip(*spread(task, [Piece((n,)) for n in range(10)], here=here), strict=True)
    assert numbers == tuple(range(10))
    assert (pids[-1] == os.getpid()) == here
    assert sorted(caplog.messages) == [f"piece {n}" for n in range(10)]


def test_a_process_that_dies_is_a_plain_error(eager):
    def task(parent):
        return time.sleep(0.3) if os.getpid() == parent else os._exit(1)

    with pytest.raises(WorkerError, match="memory"):
        list(spread(task, [Piece((os.getpid(),))] * 9))


def test_a_process_that_grows_as_by_importing_torch_is_not_restarted():
    def hold(megabytes):
        time.sleep(1.1 * bool(megabytes))  # loky looks at its memory once a second.
        vars(os).setdefault("held", []).append(np.ones(megabytes << 20, np.uint8))
        return os.getpid()

    with closing(Processes(hold, 1)) as pool:
        assert len({pool.result(pool.submit((own,))) for own in (0, 400, 0)}) == 1


def test_bad_files_are_all_named_and_the_rest_is_not_done_again(eager, tmp_path):
    done = []

    def task(number):
        if number in (2, 5):
            raise InputError(f"{number} is damaged.")
        done.append(number)
        return {"square": np.array(number**2)}

    def job(numbers):
        with journal.beside(tmp_path / "out"):
            pieces = [Piece((n,), journal.current.get().of(n)) for n in numbers]
            return [int(own["square"]) for own in spread(task, pieces, here=True)]

    with pytest.raises(InputError, match=r"2 is damaged.\n5 is damaged.\n.*kept"):
        job(range(8))
    kept = sorted((tmp_path / ".out.work").iterdir())
    kept[0].write_bytes(kept[0].read_bytes()[:-30])
    done.clear()
    assert job([0, 1, 3, 4, 6, 7, 9]) == [0, 1, 9, 16, 36, 49, 81]
    assert len(done) == 2, "the new piece, and the one that was cut off"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("error", "most"), [(InputError, 30), (MismatchError, 9)])
def test_a_fault_in_every_file_stops_the_job_early(eager, tmp_path, error, most):
    tried = []

    def task(number):
        tried.append(number)
        raise error(f"{number} has no date.")

    with pytest.raises(error), journal.beside(tmp_path / "out"):
        list(spread(task, [Piece((n,), journal.current.get().of(n)) for n in range(999)]))
    assert len(tried) < most
