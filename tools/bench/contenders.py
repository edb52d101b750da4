"""Ours and its peers: who they are, and the usual ways to call them."""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import torch

OURS = "infiniops"

# Each peer's package. A contender is named as its peer, or as "peer/kernel".
PEERS = {
    "torch": "torch",
    "cudnn": "torch",
    "vllm": "vllm",
    "vllm_triton": "vllm",
    "compile": "torch",
    "liger": "liger_kernel",
    "flashinfer": "flashinfer",
    "triton": "triton",
}
CPU_PEERS = ("torch", "compile")

Call = Callable[[], Any]
# Prepares for the inputs, as an engine would once, and returns the call to time.
# A peer raises NotImplementedError for a case that it has no kernel for.
Contender = Callable[..., Call]


def peer_of(contender: str) -> str:
    return contender.partition("/")[0]


def is_installed(peer: str) -> bool:
    return importlib.util.find_spec(PEERS[peer]) is not None


def vllm(module: str = "_custom_ops") -> Any:
    """Imports a module of vLLM, by default the one that has its CUDA kernels."""
    return importlib.import_module(f"vllm.{module}")


def vllm_gated(name: str) -> Contender:
    """Returns the contender of a gated activation, for which `vllm()` has no function."""

    def call(input: torch.Tensor) -> torch.Tensor:
        out = input.new_empty(len(input), input.shape[1] // 2)
        getattr(torch.ops._C, name)(out, input)
        return out

    def contender(input: torch.Tensor) -> Call:
        vllm()  # Registers the kernels.
        return functools.partial(call, input)

    return contender


def allocating(function: Callable[..., Any]) -> Contender:
    """Returns the contender that calls `function` on the inputs."""
    return lambda *inputs: functools.partial(function, *inputs)


def in_place(function: Callable[..., object], *written: int) -> Contender:
    """Returns the contender whose results are the inputs at the places `written`."""

    def contender(*inputs: Any) -> Call:
        results = tuple(inputs[i] for i in written)
        return lambda: (function(*inputs), results)[1]

    return contender


def into(function: Callable[..., torch.Tensor]) -> Contender:
    """Returns the contender that also gives `function` its `out`.

    It is for cases in which every contender can take one.
    """
    return lambda *inputs: functools.partial(
        function, *inputs, out=function(*inputs).zero_()
    )
