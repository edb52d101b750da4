"""torch's and cuDNN's kernels, as peers in the cases of `attention`."""

import functools
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .attention import Inputs, contender
from .attention_reference import mask, sequences
from .contenders import Call, Contender


def _sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, window: int) -> Call:
    """Returns torch's call for one sequence."""
    (heads, queries, dim), keys = q.shape, k.shape[1]
    options: dict[str, Any] = {"enable_gqa": heads != len(k)}
    if queries == 1:  # The heads of a group are faster as queries of one head.
        q, k, v, options = q.view(len(k), -1, dim), k[:, -window:], v[:, -window:], {}
    elif queries == keys and not window:
        options["is_causal"] = True
    elif q.is_cuda:
        raise NotImplementedError("it has no fused kernel for this mask")
    else:
        options["attn_mask"] = mask(queries, keys, window, q.device)
    attend = torch.nn.functional.scaled_dot_product_attention
    inputs = q[None], k[None], v[None]
    return lambda: (
        attend(*inputs, **options).reshape(heads, queries, -1).transpose(0, 1)
    )


@contender
def _torch(inputs: Inputs) -> Call:
    """It gets each sequence's keys dense."""
    if inputs.k.itemsize == 1 or inputs.sinks is not None:
        raise NotImplementedError("it takes no float8 and no sinks")
    if inputs.q.is_cuda and len(inputs.batch.keys) > 1:
        raise NotImplementedError("it takes no ragged batch")
    calls = [_sdpa(q, k, v, inputs.batch.window) for q, k, v in sequences(inputs)]
    return (lambda: torch.cat([call() for call in calls])) if calls[1:] else calls[0]


def on_cudnn(peer: Contender) -> Contender:
    def pinned(call: Call) -> Any:
        try:
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return call()
        except RuntimeError as error:
            if "No available kernel" in str(error):
                raise NotImplementedError("it has no kernel for these sizes") from error
            raise

    return lambda *inputs: functools.partial(pinned, peer(*inputs))


PEERS: dict[str, Contender] = {"torch": _torch, "cudnn": on_cudnn(_torch)}
