"""Parallel mapping over threads, processes or a Dask cluster."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from pifa.errors import PifaError, require_extra

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_LOG_INTERVAL_SECONDS = 10

type ExecutorKind = Literal["threads", "processes"]


class WorkerCrashError(PifaError):
    """A worker process terminated unexpectedly."""


@dataclass(frozen=True)
class Workers:
    """`jobs` local workers (by default, one for each core), or the Dask cluster at the address `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise PifaError(f"--jobs must be 1 or more, not {self.jobs}.")

    @property
    def count(self) -> int:
        return self.jobs or _count_cores()

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T], kind: ExecutorKind = "processes") -> list[R]:
        """Apply `function` to `items` in parallel, and return the results in the order of `items`.

        Args:
            function: Must be picklable unless it runs in threads.
            items: The argument of each call.
            kind: "threads" suits a `function` that releases the GIL. Ignored if `scheduler` is set.

        >>> Workers(2).map(abs, [-1, 2, -3], "threads")
        [1, 2, 3]
        """
        results = dict(self.map_unordered(function, items, kind))
        return [results[index] for index in range(len(items))]

    def map_unordered[T, R](
        self, function: Callable[[T], R], items: Sequence[T], kind: ExecutorKind = "processes"
    ) -> Iterator[tuple[int, R]]:
        """Yield (index in `items`, result) in order of completion."""
        if not items or (not self.scheduler and (len(items) == 1 or self.count == 1)):
            yield from enumerate(map(function, items))
            return
        yield from self._map_on_executor(function, items, kind)

    def run_in_subprocess[T, R](self, function: Callable[[T], R], item: T) -> R:
        """Return `function(item)`, computed in a worker process. `map` would run a single item in this process."""
        _, result = next(self._map_on_executor(function, [item], "processes"))
        return result

    def _map_on_executor[T, R](
        self, function: Callable[[T], R], items: Sequence[T], kind: ExecutorKind
    ) -> Iterator[tuple[int, R]]:
        with self._open_executor(kind) as executor:
            index_by_future = {}
            try:
                index_by_future = {executor.submit(function, item): index for index, item in enumerate(items)}
                for future in as_completed(index_by_future):
                    yield index_by_future[future], future.result()
            except Exception as error:
                if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":  # Dask's equivalent
                    message = "A worker process died. It may have run out of memory: try --jobs 1."
                    raise WorkerCrashError(message) from error
                raise
            finally:
                for future in index_by_future:
                    future.cancel()

    @contextmanager
    def _open_executor(self, kind: ExecutorKind) -> Iterator[Executor]:
        if self.scheduler:
            with require_extra("dask"):
                from distributed import Client
            try:
                client = Client(self.scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                message = f"--scheduler {self.scheduler}: cannot connect to a Dask scheduler ({error})."
                raise PifaError(message) from error
            with client:
                yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        elif kind == "threads":
            with ThreadPoolExecutor(self.count) as executor:
                yield executor
        else:
            # loky, unlike multiprocessing, needs no `if __name__ == "__main__"` in users' scripts.
            from loky import get_reusable_executor

            thread_limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
            yield get_reusable_executor(self.count, env=thread_limits, initializer=_install_interrupt_handler)


@cache
def _count_cores() -> int:
    """Return the number of usable cores. Unlike the standard library, loky respects a container's CPU quota."""
    from loky import cpu_count

    return int(cpu_count())


def _install_interrupt_handler() -> None:
    """Make this worker exit on SIGINT without printing a traceback."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(1))


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread: with small matrices, contention for cores makes each product many times slower."""
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        yield


def track_progress[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items` and report progress on stderr: a bar if it is a terminal, and otherwise periodic lines."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, label, total=total, console=Console(stderr=True), transient=True)
        return
    last_log_time = time.monotonic()
    for completed_count, item in enumerate(items, 1):
        if total > 1 and (completed_count == total or time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS):
            last_log_time = time.monotonic()
            print(f"{label}: {100 * completed_count // total}%", file=sys.stderr)
        yield item
