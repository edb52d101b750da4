"""Seeds from torch's generators, for the calls that draw and are given none."""

import threading

import torch

from infini.ops import _aten

_THREAD = threading.local()
_GPU_LOCK = threading.Lock()
_PHILOX_STEP = 4  # The least that torch lets an offset move.
_ODD = 0x9E3779B97F4A7C15  # Keeps the seeds of neighbouring generators apart.


def draw(leader: torch.Tensor, stream: int | None, as_tensor: bool) -> object:
    """Returns a seed for a call on the device of `leader`, or None if torch has none.

    `stream` is None for the current one. With `as_tensor` the seed is never a number.
    """
    if leader.is_cpu:
        return _draw_on(leader.device) if as_tensor else _draw_on_cpu()
    if stream is not None:
        with _aten.on_stream(leader.device, stream):
            return draw(leader, None, as_tensor)
    if not leader.is_cuda:
        return _draw_on(leader.device)
    if torch.cuda.is_current_stream_capturing():
        try:
            return _draw_on(leader.device)  # Each replay then draws anew.
        except RuntimeError:  # Only torch's own captures can use its generators.
            return None
    if as_tensor:
        return _draw_on(leader.device)
    generator = torch.cuda.default_generators[leader.get_device()]
    with _GPU_LOCK:
        offset = generator.get_offset() + _PHILOX_STEP
        generator.set_offset(offset)
    return (generator.initial_seed() + offset * _ODD) % 2**63


def _draw_on_cpu() -> object:
    """A new tensor for each draw would triple its cost."""
    if not hasattr(_THREAD, "seed"):
        with torch.inference_mode(False):
            _THREAD.seed = torch.empty((), dtype=torch.int64, device="cpu")
    return _THREAD.seed.random_().item()


def _draw_on(device: torch.device) -> torch.Tensor:
    return torch.randint(2**63 - 1, (), device=device)
