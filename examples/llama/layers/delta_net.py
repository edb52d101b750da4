"""Gated DeltaNet (Yang et al., 2024): a state for each sequence, in place of keys."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from examples.llama import parallel
from examples.llama.batch import Batch
from examples.llama.cache import Cache, Memory
from examples.llama.checkpoint import Weights
from examples.llama.config import Config
from examples.llama.layers.linear import Linear
from examples.llama.matrix import Matrix
from infini import ops


def _by_kind(matrix: Matrix, sizes: Sequence[int], heads: range) -> list[Matrix]:
    """Sorts rows that are stored head by head, each with parts of these sizes."""
    edges, stride = [0, *itertools.accumulate(sizes)], sum(sizes)
    return [
        matrix.rows(range(head * stride + start, head * stride + stop))
        for start, stop in itertools.pairwise(edges)
        for head in heads
    ]


@torch.compiler.assume_constant_result
def _prefill_implementation(device: str) -> int | None:
    """The scan on tensor cores rounds by its chunks, which the other requests cut."""
    has_variant = 1 in ops.ChunkGatedDeltaRule.active_implementation_indices(device)
    return 1 if has_variant and ops.is_batch_invariant() else None


class GatedDeltaNet:
    def __init__(self, config: Config, weights: Weights) -> None:
        hidden = config.hidden_size
        heads, v_heads = config.linear_num_key_heads, config.linear_num_value_heads
        if v_heads % heads:
            raise ValueError(
                f"`linear_num_key_heads` must divide {v_heads}, got {heads}"
            )
        k_size, v_size = config.linear_key_head_dim, config.linear_value_head_dim
        own, group = parallel.share(heads, "linear key heads"), v_heads // heads
        self.state_shape = len(own) * group, v_size, k_size

        def own_part(whole: torch.Tensor) -> torch.Tensor:
            each = len(whole) // heads
            return whole[own.start * each : own.stop * each]

        # What each key head has of q, k and v; then of the output's gate, z.
        qkv = [k_size, k_size, group * v_size]
        qkvz = weights.matrix("in_proj_qkvz", heads * (sum(qkv) + qkv[2]), hidden)
        ba = weights.plain("in_proj_ba", 2 * v_heads, hidden)
        self.input = Linear(
            *_by_kind(qkvz, [*qkv, qkv[2]], own), *_by_kind(ba, [group, group], own)
        )
        self.qkv_widths = [len(own) * size for size in qkv]
        self.widths = [len(own) * size for size in (sum(qkv), qkv[2], group, group)]

        taps = config.linear_conv_kernel_dim
        filters = weights.tensor("conv1d.weight", heads * sum(qkv), 1, taps)[:, 0]
        parts = filters.split_with_sizes([heads * size for size in qkv])
        self.filters = ops.cat([own_part(part) for part in parts])
        self.a_log, self.dt_bias = (
            own_part(weights.tensor(name, v_heads, dtype=torch.float32))
            for name in ("A_log", "dt_bias")
        )
        self.norm = weights.tensor("norm.weight", v_size)
        self.epsilon = config.rms_norm_eps
        output = weights.matrix("out_proj", hidden, v_heads * v_size)
        self.output = Linear(output.columns(own, group * v_size))

    def allocate(self, memory: Memory) -> Cache:
        channels, taps = self.filters.shape
        inputs = memory.states(taps - 1, channels, dtype=memory.dtype).mT
        return inputs, memory.states(*self.state_shape, dtype=torch.float32)

    def __call__(self, x: torch.Tensor, batch: Batch, cache: Cache) -> torch.Tensor:
        inputs, states = cache
        _, v_size, k_size = self.state_shape
        qkv, z, b, a = self.input(x).split_with_sizes(self.widths, dim=1)
        qkv = self._convolve(qkv, inputs, batch)
        q, k, v = qkv[None].split_with_sizes(self.qkv_widths, dim=2)
        arguments: dict[str, Any] = dict(
            q=q.unflatten(2, (-1, k_size)),
            k=k.unflatten(2, (-1, k_size)),
            v=v.unflatten(2, (-1, v_size)),
            g=a[None],
            beta=b[None],
            initial_state=states,
            cu_seqlens=batch.starts,
            ssm_state_indices=batch.seats,
            A_log=self.a_log,
            dt_bias=self.dt_bias,
            use_qk_l2norm_in_kernel=True,
        )
        if batch.is_decode:
            y = ops.fused_recurrent_gated_delta_rule(**arguments)
        else:
            y, _ = ops.chunk_gated_delta_rule(
                **arguments,
                has_initial_state=batch.has_state,
                implementation_index=_prefill_implementation(x.device.type),
            )
        gates = z.unflatten(1, (-1, v_size))
        y = ops.rms_norm_gated(y[0], self.norm, z=gates, eps=self.epsilon)
        return self.output(y.flatten(1))

    def _convolve(
        self, x: torch.Tensor, inputs: torch.Tensor, batch: Batch
    ) -> torch.Tensor:
        """Filters each channel over its last few tokens, which `inputs` keeps."""
        if batch.is_decode:
            return ops.causal_conv1d_update(
                x,
                inputs,
                self.filters,
                conv_state_indices=batch.seats,
                activation="silu",
            )
        out = x.new_empty(x.shape)
        ops.causal_conv1d_fn(
            x.T,
            self.filters,
            conv_states=inputs,
            query_start_loc=batch.starts,
            cache_indices=batch.seats,
            has_initial_state=batch.has_state,
            out=out.T,
        )
        return out
