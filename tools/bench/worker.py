"""A process that runs contenders, so that a crash or a hang does not end the run."""

import multiprocessing
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from .contenders import OURS

_T = TypeVar("_T")
_MAX_SUMMARY = 300
_DEFAULT_ENVIRONMENT = {
    # malloc keeps what is freed, or a CPU's times would be those of page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # The workers are the parallelism.
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_NO_USAGE_STATS": "1",
}

_parent: Connection | None = None


class CrashError(Exception):
    """The worker has ended."""

    def __init__(self, contender: str, reason: str) -> None:
        super().__init__(reason)
        self.contender = contender


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:_MAX_SUMMARY]


def announce(contender: str) -> None:
    """In a worker, says who is to blame for a crash from now on."""
    if _parent:
        _parent.send(("running", contender))


def _serve(parent: Connection) -> None:
    global _parent
    _parent = parent
    while True:
        try:
            function, arguments = parent.recv()
        except EOFError:
            return
        try:
            parent.send(("returned", function(*arguments)))
        except Exception as error:
            parent.send(("raised", summary(error)))


class Worker:
    def __init__(self, timeout: float) -> None:
        """Starts the process. Each call may take it `timeout` seconds."""
        for name, value in _DEFAULT_ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        context = multiprocessing.get_context("spawn")  # CUDA cannot fork.
        self._timeout = timeout
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return not self._pipe.closed

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        """Calls `function` there. If that does not return, stops the worker and raises."""
        contender, deadline = OURS, time.monotonic() + self._timeout
        reason = f"no result in {self._timeout:g} s"
        try:
            self._pipe.send((function, arguments))
            while self._pipe.poll(max(0, deadline - time.monotonic())):
                event, value = self._pipe.recv()
                if event == "returned":
                    result: _T = value
                    return result
                if event == "raised":
                    reason = value
                    break
                contender = value
        except (EOFError, ConnectionError):
            self._process.join(1)
            reason = f"the process ended with status {self._process.exitcode}"
        self.stop()
        raise CrashError(contender, reason)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
