"""The flags that say which model runs, and where."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import torch
from absl import app, flags, logging

from examples.llama import checkpoint, config, parallel
from examples.llama.model import Llama
from infini import ops

_MODEL = flags.DEFINE_string(
    "model", "HuggingFaceTB/SmolLM2-135M-Instruct", "A name on the hub, or a folder."
)
_SHAPE = flags.DEFINE_enum(
    "shape", None, list(checkpoint.SHAPES), "Run this with random weights instead."
)
_DEVICE = flags.DEFINE_enum(
    "device", None, ["cpu", "cuda"], "By default the GPU, if this build can use one."
)
_DTYPE = flags.DEFINE_enum(
    "dtype", "bfloat16", ["bfloat16", "float16", "float32"], "Of weights and cache."
)


def _device() -> str:
    has_kernels = 0 in ops.Linear.active_implementation_indices("cuda")
    usable = has_kernels and torch.cuda.is_available()
    if _DEVICE.value == "cuda" and not usable:
        raise app.UsageError("--device=cuda needs --config=nvidia, and torch a GPU.")
    return _DEVICE.value or ("cuda" if usable else "cpu")


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Reports what is wrong with the model's files as a mistake in the flags."""
    try:
        yield
    except Exception as error:  # Each library that reads them has types of its own.
        name = _SHAPE.value or _MODEL.value
        raise app.UsageError(
            f"Cannot load {name}: {type(error).__name__}: {error}"
        ) from error


def load() -> tuple[Llama, Path | None]:
    """Returns the model, and its folder unless it is random."""
    logging.set_verbosity(logging.WARNING)  # The hub logs each request.
    device, dtype = _device(), getattr(torch, _DTYPE.value)
    # Under `bazel run`, the caller's folder is not the current one.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    with loading():
        parallel.join(device)
        if _SHAPE.value:
            shape = checkpoint.SHAPES[_SHAPE.value]
            shard = parallel.Shard(shape)
            torch.manual_seed(0)
            weights = checkpoint.random_weights(shape, device, dtype, shard.of)
            return Llama(shard.shape, weights), None
        folder = checkpoint.find(os.path.expanduser(_MODEL.value))
        shape = config.read_shape(folder)
        shard = parallel.Shard(shape)
        weights = checkpoint.read_weights(folder, shape, device, dtype, shard.of)
        return Llama(shard.shape, weights), folder
