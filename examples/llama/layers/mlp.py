"""The gated MLP."""

import math

import torch

from examples.llama import parallel
from examples.llama.checkpoint import Weights
from examples.llama.layers.linear import Linear


class Mlp:
    def __init__(
        self,
        weights: Weights,
        hidden: int,
        inner: int,
        activation: str = "silu",
        bias: bool = False,
    ) -> None:
        gate = weights.matrix("gate_proj", inner, hidden, bias)
        up = weights.matrix("up_proj", inner, hidden, bias)
        down = weights.matrix("down_proj", hidden, inner, bias)
        # Multiples of 8 keep the rows aligned.
        own = parallel.share(inner, f"columns of {down.name}", math.lcm(down.block, 8))
        self.gate_up = Linear(gate.rows(own), up.rows(own))
        self.down = Linear(down.columns(own))
        self.activation = activation

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return self.down(self.gate_up.gated(x, self.activation))
