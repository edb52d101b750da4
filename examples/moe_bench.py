"""Times the layer of moe.py beside transformers' block of Mixtral.

Both are called from Python with no CUDA graph, and timed by the clock until the result
is ready. The benchmark's `fused_experts` compares the kernels alone.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from absl import app, flags
from transformers import MixtralConfig
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

from examples.moe import Experts
from infini.ops.bench import timing
from infini.ops.bench.models import MIXTRAL

_DEVICE = flags.DEFINE_string("device", "cpu", "cpu or cuda.")
_HIDDEN = flags.DEFINE_integer("hidden", MIXTRAL.hidden, "The width of a token.")
_INNER = flags.DEFINE_integer(
    "inner", MIXTRAL.expert_intermediate, "The width of an expert."
)


def mixtral_block(device: str, dtype: torch.dtype, **sizes: Any) -> Any:
    """Returns transformers' block, with random weights."""
    with torch.device("meta"):
        block: Any = MixtralSparseMoeBlock(MixtralConfig(**sizes))  # type: ignore[no-untyped-call]
    block = block.to(dtype).to_empty(device=device).eval().requires_grad_(False)
    for weight in block.parameters():
        weight.normal_(std=weight.shape[-1] ** -0.5)
    return block


def on_its_weights(block: Any) -> Experts:
    experts = block.experts
    return Experts(
        block.gate.weight, experts.gate_up_proj, experts.down_proj, block.top_k
    )


def _theirs(block: Any, kind: str, x: torch.Tensor) -> None:
    block.experts.config._experts_implementation_internal = kind
    block(x[None])[0, 0, 0].item()  # Waits for the device.


def _ours(layer: Experts, x: torch.Tensor) -> None:
    layer(x)[0, 0].item()


def main(_: Sequence[str]) -> None:
    device, sizes = (
        _DEVICE.value,
        dict(hidden_size=_HIDDEN.value, intermediate_size=_INNER.value),
    )
    block = mixtral_block(device, torch.bfloat16, **sizes)
    for tokens in (1, 64):
        x = torch.randn(tokens, _HIDDEN.value, dtype=torch.bfloat16, device=device)
        calls = {"infiniops": functools.partial(_ours, on_its_weights(block), x)} | {
            kind: functools.partial(_theirs, block, kind, x)
            for kind in ("eager", "grouped_mm")
        }
        seconds = timing.medians(
            {name: timing.host_timer([call], device) for name, call in calls.items()}
        )
        times = ", ".join(
            f"{name} {time * 1e3:.3f} ms" for name, time in seconds.items()
        )
        ours = seconds.pop("infiniops")
        print(f"{tokens} tokens: {times}: {min(seconds.values()) / ours:.2f}x")


if __name__ == "__main__":
    app.run(main)
