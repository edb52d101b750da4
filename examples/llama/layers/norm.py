"""The RMS norm."""

import dataclasses

import torch

from examples.llama.checkpoint import Weights
from examples.llama.config import Config
from infini import ops


@dataclasses.dataclass
class Norm:
    weight: torch.Tensor
    epsilon: float
    zero_centered: bool = False  # Whether it multiplies by `1 + weight`.

    @classmethod
    def read(
        cls, config: Config, weights: Weights, zero_centered: bool = False
    ) -> "Norm":
        weight = weights.tensor("weight", config.hidden_size)
        return cls(weight, config.rms_norm_eps, zero_centered)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return ops.rms_norm(
            x, self.weight, self.epsilon, zero_centered_weight=self.zero_centered
        )

    def after_add(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        """Adds `x` to `residual`, and returns the norm of that in `x`."""
        ops.fused_add_rms_norm(
            x,
            residual,
            self.weight,
            self.epsilon,
            zero_centered_weight=self.zero_centered,
        )
        return x
