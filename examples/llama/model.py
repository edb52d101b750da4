"""Llama, with all of its arithmetic in infini.ops. torch only holds the memory."""

import dataclasses
from typing import Protocol

import torch

from examples.llama.checkpoint import Shape, Weights
from examples.llama.parallel import summed
from infini import ops


class Batch(Protocol):
    """The tokens of one forward pass, and their way into the cache."""

    tokens: torch.Tensor  # [T]
    positions: torch.Tensor  # [T]

    def attend(
        self, layer: int, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        """Stores `k` and `v`, and attends over the cache. All are [T, heads, size]."""

    def last(self, hidden: torch.Tensor) -> torch.Tensor:
        """Picks the row of each sequence's last token."""


@dataclasses.dataclass
class Projection:
    weight: torch.Tensor
    bias: torch.Tensor | None

    @classmethod
    def take(cls, weights: Weights, *names: str) -> "Projection":
        """Stacks projections of one input, so that one product computes them all."""
        weight = ops.cat([weights.pop(f"{name}.weight") for name in names])
        if f"{names[0]}.bias" not in weights:
            return cls(weight, None)
        return cls(weight, ops.cat([weights.pop(f"{name}.bias") for name in names]))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return ops.linear(x, self.weight, self.bias)


class Layer:
    def __init__(self, weights: Weights, prefix: str) -> None:
        attention, mlp = f"{prefix}.self_attn", f"{prefix}.mlp"
        self.attention_norm = weights.pop(f"{prefix}.input_layernorm.weight")
        self.qkv = Projection.take(weights, *(f"{attention}.{x}_proj" for x in "qkv"))
        self.output = Projection.take(weights, f"{attention}.o_proj")
        self.mlp_norm = weights.pop(f"{prefix}.post_attention_layernorm.weight")
        self.gate_up = Projection.take(weights, f"{mlp}.gate_proj", f"{mlp}.up_proj")
        self.down = Projection.take(weights, f"{mlp}.down_proj")


class Llama:
    def __init__(self, shape: Shape, weights: Weights) -> None:
        """Takes the weights out of `weights`, so that none is held twice."""
        self.shape = shape
        self.embedding = weights.pop("model.embed_tokens.weight")
        self.layers = [Layer(weights, f"model.layers.{i}") for i in range(shape.layers)]
        self.norm = weights.pop("model.norm.weight")
        self.head = weights.pop("lm_head.weight", self.embedding)

    def logits(self, batch: Batch, rotary: torch.Tensor) -> torch.Tensor:
        """Returns the logits of each sequence's next token."""
        shape = self.shape
        heads = [shape.heads, shape.kv_heads, shape.kv_heads]
        residual = ops.embedding(batch.tokens, self.embedding)
        x = ops.fill(residual, 0)
        for i, layer in enumerate(self.layers):
            # Adds x to the residual, and puts the norm of that in x.
            ops.fused_add_rms_norm(x, residual, layer.attention_norm, shape.epsilon)
            qkv = layer.qkv(x).view(-1, sum(heads), shape.head_size)
            q, k, v = qkv.split_with_sizes(heads, dim=1)
            ops.rotary_embedding(batch.positions, q, k, rotary, shape.head_size)
            x = summed(layer.output(batch.attend(i, q, k, v).flatten(1)))

            ops.fused_add_rms_norm(x, residual, layer.mlp_norm, shape.epsilon)
            x = summed(layer.down(ops.silu_and_mul(layer.gate_up(x))))
        ops.fused_add_rms_norm(x, residual, self.norm, shape.epsilon)
        return ops.linear(batch.last(x), self.head)
