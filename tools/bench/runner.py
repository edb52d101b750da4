"""Measures one row: checks each contender's result, then times those that are right."""

import dataclasses
import functools
import gc
from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch

from . import rotation, timing
from .case import Family
from .checking import check_close, tensors
from .contenders import CPU_PEERS, OURS, Call, Contender, is_installed, peer_of
from .results import ABSENT, FAILED, NOT_SELECTED, UNSUPPORTED, Result
from .rows import Row
from .worker import announce, summary

_PEER_SLACK = 2  # Peers may round between their steps, or approximate.
_MAX_SHAPES = 256  # Of one function, which torch.compile keeps in memory.


@dataclasses.dataclass(frozen=True)
class Terms:
    peers: Collection[str]
    overlap: bool = False
    # Contenders that ended an earlier process, and how.
    crashed: Mapping[str, str] = dataclasses.field(default_factory=dict)


@functools.cache
def _compiled(reference: Callable[..., Any]) -> Callable[..., Any]:
    from torch._dynamo import config

    config.recompile_limit = _MAX_SHAPES
    return torch.compile(reference, dynamic=False, fullgraph=True)


def _contenders(row: Row, terms: Terms) -> tuple[dict[str, Contender], dict[str, str]]:
    """Returns those that take part, and why each of the others does not."""
    module = row.module
    every: dict[str, Contender] = dict(module.CONTENDERS)
    if getattr(module, "COMPILES", True) and row.family != Family.HOST:
        every["compile"] = lambda *inputs: functools.partial(
            _compiled(module.reference), *inputs
        )
    taking_part, left_out = {OURS: every.pop(OURS)}, {}
    for name, contender in every.items():
        peer = peer_of(name)
        if row.device == "cpu" and peer not in CPU_PEERS:
            continue
        if not is_installed(peer):
            left_out[name] = ABSENT
        elif peer not in terms.peers:
            left_out[name] = NOT_SELECTED
        elif name in terms.crashed:
            left_out[name] = f"{FAILED}: {terms.crashed[name]}"
        else:
            taking_part[name] = contender
    return taking_part, left_out


def _excuse(name: str, error: Exception, device: str) -> str:
    """Returns why the contender is left out. Raises if the GPU is now unusable."""
    if device == "cuda":
        try:
            torch.rand(1, device=device).item()
            torch.cuda.empty_cache()
        except RuntimeError:
            raise error from None
    if name != OURS and isinstance(error, NotImplementedError):
        return f"{UNSUPPORTED}: {summary(error).partition(': ')[2]}"
    return f"{FAILED}: {summary(error)}"


def _release(device: str) -> None:
    """Leaves the GPU idle, and its memory to the other processes."""
    if device == "cuda":
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def _call_each(row: Row, terms: Terms) -> None:
    inputs = row.case.inputs(row.device, getattr(torch, row.dtype))
    for name, contender in _contenders(row, terms)[0].items():
        announce(name)
        try:
            contender(*inputs)()
            if row.device == "cuda":
                torch.cuda.synchronize()
        except Exception as error:  # `measure` will meet it again, and record it.
            _excuse(name, error, row.device)


def warm_up(row: Row, terms: Terms) -> None:
    """Calls each contender once, so that it imports and compiles what it needs."""
    _call_each(row, terms)
    gc.collect()
    _release(row.device)


class _Contest:
    """A row's inputs, and our result on them, with which the peers' must agree."""

    def __init__(self, row: Row, ours: Contender, overlap: bool) -> None:
        self._module, self._device, self._overlap = row.module, row.device, overlap
        self._is_host_time = row.family == Family.HOST
        self._peer_slack = _PEER_SLACK * row.case.slack * row.case.peer_slack
        dtype = getattr(torch, row.dtype)
        self._inputs = row.case.inputs(row.device, dtype)
        self._ours = self._result(ours)
        self._check(self._ours, lambda: self._reference(dtype), row.case.slack)
        if hasattr(self._module, "bytes_moved"):
            self.bytes = int(self._module.bytes_moved(*self._inputs))
        else:
            self.bytes = sum(x.nbytes for x in tensors([self._inputs, self._ours]))

    def _result(self, contender: Contender) -> Any:
        in_place = getattr(self._module, "IN_PLACE", False)
        return contender(*rotation.copy(self._inputs) if in_place else self._inputs)()

    def _reference(self, dtype: torch.dtype) -> Any:
        def widened(*inputs: Any) -> Call:
            floats = (
                x.float() if isinstance(x, torch.Tensor) and x.dtype == dtype else x
                for x in inputs
            )
            return functools.partial(self._module.reference, *floats)

        return self._result(widened)

    def _check(self, result: Any, expected: Call, slack: float) -> None:
        if not hasattr(self._module, "is_right"):
            check_close(result, expected(), slack * getattr(self._module, "SLACK", 1))
        elif not self._module.is_right(result, *self._inputs):
            raise ValueError("wrong result")

    def check(self, peer: Contender) -> None:
        self._check(self._result(peer), lambda: self._ours, self._peer_slack)

    @functools.cached_property
    def _rotation(self) -> rotation.Rotation:
        """All contenders share it. Their calls must not change what checks read."""
        inputs = self._inputs
        if getattr(self._module, "IN_PLACE", False):
            inputs = rotation.copy(inputs)
        return rotation.rotate(inputs, self.bytes, self._device)

    def timer(self, contender: Contender) -> timing.Timer:
        if self._is_host_time:
            return timing.host_timer([contender(*self._inputs)], self._device)
        calls = [contender(*inputs) for inputs in self._rotation.inputs]
        if self._device == "cpu":
            return timing.host_timer(calls, self._device)
        repeats = self._rotation.outlasts_cache
        return timing.graph_timer(calls, repeats=repeats, overlap=self._overlap)


def _measure(row: Row, terms: Terms) -> Result:
    result = row.blank_result()
    peers, result.left_out = _contenders(row, terms)
    ours = peers.pop(OURS)
    try:
        contest = _Contest(row, ours, terms.overlap)
        timers = {OURS: contest.timer(ours)}
    except Exception as error:
        result.left_out[OURS] = _excuse(OURS, error, row.device)
        return result
    for name, peer in peers.items():
        announce(name)
        try:
            contest.check(peer)
            timers[name] = contest.timer(peer)
        except Exception as error:
            result.left_out[name] = _excuse(name, error, row.device)
    announce(OURS)
    result.bytes = contest.bytes
    for name, seconds in timing.medians(timers).items():
        result.microseconds[name] = round(seconds * 1e6, 3)
    return result


def measure(row: Row, terms: Terms) -> Result:
    """Returns the times, and the error of each contender that has none."""
    result = _measure(row, terms)
    _release(row.device)
    return result
