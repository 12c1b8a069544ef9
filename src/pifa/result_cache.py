"""A persistent cache that makes runs resumable: each item's result is stored under a hash of its inputs."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from pifa.errors import ItemError, PifaError
from pifa.parallel import ExecutorKind, WorkerCrashError, Workers, track_progress

_KEYS_PER_QUERY = 500

# Returns one result, or one ItemError, for each item of a batch.
type BatchFunction[T, R] = Callable[[Sequence[T]], Sequence[R | ItemError]]


def create_batch_function[T, R](function: Callable[[T], R]) -> Callable[[Sequence[T]], list[R | ItemError]]:
    """Wrap `function` to process a batch. An ItemError that it raises becomes that item's result."""
    return partial(_apply_to_batch, function)


def _apply_to_batch[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R | ItemError]:
    results: list[R | ItemError] = []
    for item in items:
        try:
            results.append(function(item))
        except ItemError as error:
            results.append(error)
    return results


@dataclass(frozen=True)
class ResultCache[R]:
    """Results of type `R` in the SQLite database at `path`. `label` describes the progress bar."""

    path: Path
    workers: Workers
    label: str
    cache_hit_keys: list[str] = field(default_factory=list)

    def get_or_compute[T](
        self,
        function: BatchFunction[T, R],
        items: dict[str, T],
        batch_size: int,
        kind: ExecutorKind = "threads",
        is_result_valid: Callable[[T, R], bool] = lambda item, result: True,
    ) -> dict[str, R | ItemError]:
        """Return the result or the ItemError for each key. Errors are not cached, so a rerun retries those items.

        Args:
            function: Computes the results of a batch. They must be serialisable as JSON.
            items: The inputs, by cache key.
            batch_size: The maximum number of items in one call of `function`.
            kind: Whether local workers are threads or processes.
            is_result_valid: Called with an item and its cached result. False causes the result to be recomputed.
        """
        with self._open_connection() as connection:
            results: dict[str, R | ItemError] = {
                key: result
                for keys in batched(items, _KEYS_PER_QUERY)
                for key, result in _select_results(connection, keys)
                if is_result_valid(items[key], result)
            }
            self.cache_hit_keys.extend(results)
            # Split into batches before removing cached items, so that a rerun has the same batch boundaries.
            pending_keys = [[key for key in keys if key not in results] for keys in batched(items, batch_size)]
            pending_keys = [keys for keys in pending_keys if keys]
            batches = [[items[key] for key in keys] for keys in pending_keys]
            completed_batches = self._run_batches(function, batches, kind)
            for batch_index, batch_results in track_progress(completed_batches, self.label, len(batches)):
                new_results = dict(zip(pending_keys[batch_index], batch_results, strict=True))
                _insert_results(connection, new_results)
                results |= new_results
        return results

    def load_all_results(self) -> list[R]:
        """Return the cached results of all runs."""
        with self._open_connection() as connection:
            return [json.loads(result) for (result,) in connection.execute("SELECT result FROM done")]

    def _run_batches[T](
        self, function: BatchFunction[T, R], batches: list[list[T]], kind: ExecutorKind
    ) -> Iterator[tuple[int, Sequence[R | ItemError]]]:
        """Yield (batch index, results) in order of completion.

        If a worker crashes, rerun the batches that were in progress item by item, to isolate the item that caused it.
        """
        pending_batches = dict(enumerate(batches))
        while batch_indices := list(pending_batches):
            try:
                for task_index, results in self.workers.map_unordered(function, list(pending_batches.values()), kind):
                    batch_index = batch_indices[task_index]
                    del pending_batches[batch_index]
                    yield batch_index, results
            except WorkerCrashError:
                for batch_index in list(pending_batches)[: self.workers.count]:
                    batch = pending_batches.pop(batch_index)
                    yield batch_index, [self._run_isolated_item(function, item) for item in batch]

    def _run_isolated_item[T](self, function: BatchFunction[T, R], item: T) -> R | ItemError:
        try:
            return self.workers.run_in_subprocess(function, [item])[0]
        except WorkerCrashError:
            return ItemError("its worker process died")

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PifaError(f"{self.path.parent}: cannot be written ({error.strerror}).") from error
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as connection:
                connection.execute("PRAGMA synchronous = OFF")  # much faster, and still safe if the process is killed
                connection.execute("CREATE TABLE IF NOT EXISTS done (key TEXT PRIMARY KEY, result TEXT)")
                yield connection
        except sqlite3.Error as error:
            raise PifaError(f"{self.path}: cannot be used as a result cache ({error}).") from error


def _select_results(connection: sqlite3.Connection, keys: Sequence[str]) -> list[tuple[str, Any]]:
    placeholders = ",".join("?" * len(keys))
    rows = connection.execute(f"SELECT key, result FROM done WHERE key IN ({placeholders})", keys)
    return [(key, json.loads(result)) for key, result in rows]


def _insert_results(connection: sqlite3.Connection, results: Mapping[str, object]) -> None:
    rows = [(key, json.dumps(result)) for key, result in results.items() if not isinstance(result, ItemError)]
    with connection:
        connection.executemany("INSERT OR REPLACE INTO done VALUES (?, ?)", rows)
