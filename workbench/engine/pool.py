"""Which process runs which job."""

from __future__ import annotations

import atexit
import contextlib
import enum
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from workbench.engine.lowering_workers import LoweringWorkers
from workbench.engine.process import Janitor, Process
from workbench.engine.watch import POLL_SECONDS, raise_if_cancelled
from workbench.model.state import State


class Lane(enum.Enum):
    STEP = enum.auto()
    """The main worker. Only for jobs of milliseconds, since every step queues behind them."""
    LOWERING = enum.auto()
    """A process kept for the job's state, with whatever earlier jobs on that state left in it."""
    BACKGROUND = enum.auto()
    """A disposable process. Cancelling it costs no restart."""
    TIMING = enum.auto()
    """A disposable process, while nothing but steps runs."""


class _Gate:
    """Lets in any number of ordinary jobs, or one job that is being timed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._timing = False

    @contextlib.contextmanager
    def entered(self, doing: str, *, alone: bool) -> Iterator[None]:
        with self._changed:
            while self._timing or (alone and self._inside):
                raise_if_cancelled(doing)
                self._changed.wait(POLL_SECONDS)
            self._inside += 1
            self._timing = alone
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._timing = False
                self._changed.notify_all()


class Pool:
    """The worker processes of this Python process, shared by all its workbenches."""

    def __init__(self) -> None:
        self.janitor = Janitor()
        # macOS has the call, but its system libraries are not safe in a fork.
        self._forks = sys.platform == "linux" and not os.environ.get("TIR_WORKBENCH_NO_FORK")
        self._lock = threading.Lock()
        self._gate = _Gate()
        self._warm = Process.start(self.janitor)
        self._lowering = LoweringWorkers()
        self._spares: list[Process] = []

    @contextlib.contextmanager
    def process(self, lane: Lane, state: State | None, doing: str) -> Iterator[Process]:
        """A process for one job, held for the caller alone."""
        if lane is Lane.STEP:
            with self._warm_worker(doing) as process:
                yield process
            return
        with self._gate.entered(doing, alone=lane is Lane.TIMING):
            choice = (
                self._lowering_worker(state, doing) if lane is Lane.LOWERING else self._spare(doing)
            )
            with choice as process:
                yield process

    def make_room(self) -> None:
        """End the idle processes that are quick to bring back."""
        if self._forks:
            self._lowering.close_idle()

    @contextlib.contextmanager
    def _warm_worker(self, doing: str) -> Iterator[Process]:
        while True:
            with self._lock:
                if self._warm.closed:
                    self._warm = Process.start(self.janitor)
                process = self._warm
            with process.held(doing):
                if not process.closed:
                    yield process
                    return

    def _new_process(self, doing: str) -> Process:
        if not self._forks:
            return Process.start(self.janitor)
        with self._warm_worker(doing) as warm:
            return warm.fork(doing)

    @contextlib.contextmanager
    def _lowering_worker(self, state: State | None, doing: str) -> Iterator[Process]:
        if not self._forks:
            state = None  # A new process costs seconds here, so one serves every state.
        while True:
            process = self._lowering.find(state)
            process = process or self._lowering.admit(state, self._new_process(doing))
            with process.held(doing):
                if not process.closed:
                    yield process
                    return

    @contextlib.contextmanager
    def _spare(self, doing: str) -> Iterator[Process]:
        with self._lock:
            process = self._spares.pop() if self._spares else None
        if process is not None:
            with process.held(doing):  # Notices whether it has died meanwhile.
                pass
        if process is None or process.closed:
            process = self._new_process(doing)
        try:
            yield process
        finally:
            with self._lock:
                if self._forks or self._spares:
                    process.close()
                elif not process.closed:
                    self._spares.append(process)


_pool: Pool | None = None
_pool_lock = threading.Lock()
_is_worker = False


def pool() -> Pool:
    """The pool, started on first use."""
    global _pool
    with _pool_lock:
        if _pool is None:
            _pool = Pool()
        return _pool


def warm_up() -> None:
    """Have TVM start loading, and return at once."""
    if not _is_worker:
        with contextlib.suppress(OSError):  # The first job tries again, and reports it.
            pool()


def scratch_dir() -> Path | None:
    """A folder that lasts as long as the pool; ``None`` in a worker, which has its own."""
    return None if _is_worker else pool().janitor.scratch


def mark_as_worker() -> None:
    global _is_worker
    _is_worker = True


def is_worker() -> bool:
    return _is_worker


@atexit.register
def _finish() -> None:
    if _pool is not None:
        _pool.janitor.finish()


def _disown() -> None:
    """A fork of the user's process starts its own pool, and must not keep its parent's alive."""
    global _pool, _pool_lock
    if _pool is not None:
        _pool.janitor.let_go()
    _pool, _pool_lock = None, threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
