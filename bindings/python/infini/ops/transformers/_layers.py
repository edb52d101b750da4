"""Our forms of the norms, MLPs, routers and rotary embeddings of transformers."""

from typing import Any

import torch

from infini import ops
from infini.ops.transformers import _rotary as rotary
from infini.ops.transformers._guards import (
    MOST_EXPERTS,
    activation_of,
    are_plain,
    has_own_forward,
    is_intercepted,
    is_unpatched,
    is_watched,
)


def linear_weights(module: Any, x: torch.Tensor) -> tuple[Any, Any] | None:
    """Returns the weight and the bias, if a call of `module` on `x` is only a GEMM."""
    if (
        type(module) is not torch.nn.Linear
        or is_intercepted(module)
        or not is_unpatched(
            torch.nn.Linear.forward, "torch.nn.modules.linear", "Linear.forward"
        )
        or torch.nn.functional.linear is not torch._C._nn.linear
    ):
        return None
    own: Any = module._parameters  # `Module.__getattr__` is slow.
    if "weight" not in own or "bias" not in own:
        return None
    weight, bias = own["weight"], own["bias"]
    is_plain = are_plain(x, weight, bias) and weight.layout is torch.strided
    return (weight, bias) if is_plain else None


def project(module: Any, x: torch.Tensor, to_write: bool = False) -> Any:
    """Returns `module(x)`. With `to_write`, nothing else holds the result."""
    if weights := linear_weights(module, x):
        return ops.linear(x, weights[0], bias=weights[1])
    return module(x).clone() if to_write else module(x)


class Swapped(torch.nn.Module):
    """Goes before a class of transformers, which each call finds as it then is."""

    _theirs: Any

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        """Returns what their `forward` would, or None before it has done anything."""
        raise NotImplementedError

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if not is_watched() and has_own_forward(self._theirs):
            result = self._run(*args, **kwargs)
            if result is not None:
                return result
        return super().forward(*args, **kwargs)


class Norm(Swapped):
    weight: torch.Tensor
    variance_epsilon: float

    def _run(self, x: Any = None, /, **named: Any) -> Any:
        weight = self.weight
        if named or not are_plain(x, weight):
            return None
        return ops.rms_norm(x, weight, self.variance_epsilon)


class ZeroCenteredNorm(Swapped):
    weight: torch.Tensor
    eps: float

    def _run(self, x: Any = None, /, **named: Any) -> Any:
        weight, kind = self.weight, self._theirs
        inner = getattr(self._norm, "__func__", None)
        if (
            named
            or not are_plain(x, weight)
            or not is_unpatched(inner, kind.__module__, kind.__name__ + "._norm")
        ):
            return None
        return ops.rms_norm(x, weight, self.eps, zero_centered_weight=True)


class GatedNorm(Swapped):
    weight: torch.Tensor
    variance_epsilon: float
    activation: str

    def _run(self, hidden_states: Any, gate: Any) -> Any:
        weight = self.weight
        if self.activation != "silu" or not are_plain(hidden_states, gate, weight):
            return None
        return ops.rms_norm_gated(
            hidden_states, weight, z=gate, eps=self.variance_epsilon
        )


class Mlp(Swapped):
    def _run(self, x: Any = None, /, **named: Any) -> Any:
        parts: Any = self._modules
        activation = activation_of(parts.get("act_fn"))
        if named or activation is None:
            return None
        gate, up = project(parts["gate_proj"], x), project(parts["up_proj"], x)
        if not are_plain(gate, up) or gate.shape != up.shape:
            product = parts["act_fn"](gate) * up
        elif activation == "silu":
            product = ops.swiglu(up, gate)
        else:
            product = ops.gelu(gate, "tanh")
            ops.mul(product, up, product)
        return project(parts["down_proj"], product)


class SoftmaxRouter(Swapped):
    """gpt-oss has a bias, and takes the softmax of the best, which renormalizes."""

    weight: torch.Tensor
    top_k: int

    def _run(self, hidden_states: Any) -> Any:
        weight, bias = self.weight, self._parameters.get("bias")
        if (
            not are_plain(hidden_states, weight, bias)
            or hidden_states.dim() != 2
            or weight.shape[0] > MOST_EXPERTS
        ):
            return None
        logits = ops.linear(hidden_states, weight, bias=bias)
        ids = logits.new_empty((logits.shape[0], self.top_k), dtype=torch.int64)
        weights, _, _ = ops.topk_softmax(
            logits,
            renormalize=bool(self.__dict__.get("norm_topk_prob", True)),
            topk=self.top_k,
            topk_indices=ids,
        )
        return logits, weights.to(logits.dtype), ids


class GroupedRouter(Swapped):
    weight: torch.Tensor
    e_score_correction_bias: torch.Tensor
    top_k: int
    num_group: int
    topk_group: int
    norm_topk_prob: bool
    routed_scaling_factor: float

    def _run(self, hidden_states: Any) -> Any:
        weight, bias = self.weight, self.e_score_correction_bias
        if weight.shape[0] > MOST_EXPERTS or not all(
            map(are_plain, (hidden_states, weight, bias))
        ):
            return None
        x = hidden_states.reshape(-1, weight.shape[1])
        if x.dtype != weight.dtype:
            x, weight = x.float(), weight.float()
        logits = ops.linear(x, weight, out_dtype=torch.float32)
        ids = logits.new_empty((logits.shape[0], self.top_k), dtype=torch.int64)
        weights, _ = ops.grouped_topk(
            logits,
            bias,
            self.num_group,
            self.topk_group,
            self.top_k,
            bool(self.norm_topk_prob),
            self.routed_scaling_factor,
            scoring_func=1,
            topk_indices=ids,
        )
        return logits, weights, ids


class RotaryEmbedding(Swapped):
    def _run(self, *args: Any, **kwargs: Any) -> Any:
        theirs = self._theirs
        return rotary.with_table(theirs, theirs.forward(self, *args, **kwargs))
