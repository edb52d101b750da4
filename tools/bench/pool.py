"""Workers that warm rows up side by side, and then measure them one at a time."""

import collections
import dataclasses
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from . import runner
from .contenders import OURS
from .results import FAILED, Result
from .rows import Row
from .worker import CrashError, Worker

_T = TypeVar("_T")


class Pool:
    def __init__(self, terms: runner.Terms, jobs: int, timeout: float) -> None:
        self._terms, self._timeout = terms, timeout
        self._workers = [Worker(timeout) for _ in range(jobs)]
        self._homes: dict[Row, Worker] = {}  # Where its compiled kernels are loaded.
        # By operator, the peers that ended a worker. They get no second chance.
        self._crashed: dict[str, dict[str, str]] = collections.defaultdict(dict)

    def _worker(self, row: Row | None = None) -> Worker:
        for worker in [self._homes.get(row) if row else None, *self._workers]:
            if worker and worker.is_alive:
                return worker
        self._workers.append(Worker(self._timeout))
        return self._workers[-1]

    def _terms_of(self, row: Row) -> runner.Terms:
        return dataclasses.replace(self._terms, crashed=dict(self._crashed[row.op]))

    def _blame(self, row: Row, crash: CrashError) -> None:
        if crash.contender != OURS:
            self._crashed[row.op][crash.contender] = f"on {row.label}, {crash}"

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        return self._worker().call(function, *arguments)

    def warm_up(self, rows: Iterable[Row], seconds: float) -> int:
        """Takes up rows in their order for at most `seconds`, and returns how many."""
        waiting, end = iter(list(rows)), time.monotonic() + seconds

        def work(worker: Worker) -> None:
            while worker.is_alive and time.monotonic() < end:
                if not (row := next(waiting, None)):
                    return
                self._homes[row] = worker
                try:
                    worker.call(runner.warm_up, row, self._terms_of(row))
                except CrashError as crash:
                    self._blame(row, crash)

        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(work, self._workers))
        return len(self._homes)

    def measure(self, row: Row) -> Result:
        """After a peer's crash, measures the row again without it."""
        while True:
            try:
                return self._worker(row).call(runner.measure, row, self._terms_of(row))
            except CrashError as crash:
                if crash.contender == OURS:
                    result = row.blank_result()
                    result.left_out[OURS] = f"{FAILED}: {crash}"
                    return result
                self._blame(row, crash)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
