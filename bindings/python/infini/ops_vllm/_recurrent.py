"""The gated delta rule of Qwen3-Next and Qwen3.5, between vLLM's projections."""

from typing import Any

import torch
from typing_extensions import override
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.mamba.gdn import qwen_gdn_linear_attn
from vllm.model_executor.layers.mamba.mamba_utils import is_conv_state_dim_first

from infini import ops
from infini.ops_vllm import _layers, _parts, _releases

Tensor = torch.Tensor

_NULL_BLOCK = 0  # vLLM's slot for padding.


class _Tokens:
    """Some of a step's tokens, and the two passes of a layer over them."""

    def __init__(self, layer: Any, qkv: Tensor, b: Tensor, a: Tensor) -> None:
        self._layer, self._qkv, self._b, self._a = layer, qkv, b, a
        inputs, self._states = layer.kv_cache[:2]
        self._inputs = inputs if is_conv_state_dim_first() else inputs.mT
        self._filters = dict(
            weight=layer.conv1d.weight.flatten(1),
            bias=layer.conv1d.bias,
            activation=layer.activation,
            null_block_id=_NULL_BLOCK,
        )

    def __getitem__(self, index: Tensor | slice) -> "_Tokens":
        return _Tokens(self._layer, self._qkv[index], self._b[index], self._a[index])

    def _operands(self, mixed: Tensor, starts: Tensor, slots: Tensor) -> dict[str, Any]:
        layer = self._layer
        width = layer.key_dim // layer.tp_size
        q, k, v = mixed[None].tensor_split([width, 2 * width], dim=-1)
        return dict(
            q=q.unflatten(-1, (-1, layer.head_k_dim)),
            k=k.unflatten(-1, (-1, layer.head_k_dim)),
            v=v.unflatten(-1, (-1, layer.head_v_dim)),
            g=self._a[None],
            beta=self._b[None],
            initial_state=self._states,
            cu_seqlens=starts,
            ssm_state_indices=slots,
            A_log=layer.A_log,
            dt_bias=layer.dt_bias,
            use_qk_l2norm_in_kernel=True,
            null_block_id=_NULL_BLOCK,
        )

    def prefill(
        self, starts: Tensor, slots: Tensor, resumes: Tensor, out: Tensor
    ) -> None:
        mixed = torch.empty_like(self._qkv, memory_format=torch.contiguous_format)
        ops.causal_conv1d_fn(
            self._qkv.T,
            conv_states=self._inputs,
            query_start_loc=starts,
            cache_indices=slots,
            has_initial_state=resumes,
            out=mixed.T,
            **self._filters,
        )
        ops.chunk_gated_delta_rule(
            **self._operands(mixed, starts, slots),
            has_initial_state=resumes,
            out=out[None],
        )

    def decode(
        self, starts: Tensor, slots: Tensor, accepted: Tensor | None, out: Tensor
    ) -> None:
        mixed = ops.causal_conv1d_update(
            self._qkv,
            self._inputs,
            conv_state_indices=slots,
            num_accepted_tokens=accepted,
            query_start_loc=starts,
            **self._filters,
        )
        ops.fused_recurrent_gated_delta_rule(
            **self._operands(mixed, starts, slots),
            num_accepted_tokens=accepted,
            out=out[None],
        )


def _run_drafts(tokens: _Tokens, step: Any, out: Tensor) -> None:
    count = step.num_spec_decodes
    tokens.decode(
        step.spec_query_start_loc[: count + 1],
        step.spec_state_indices_tensor[:count],
        step.num_accepted_tokens[:count],
        out,
    )


def _run_others(tokens: _Tokens, step: Any, out: Tensor) -> None:
    """Runs the sequences with no drafts. Their decodes come first, with a token each."""
    starts, slots = step.non_spec_query_start_loc, step.non_spec_state_indices_tensor
    count = step.num_decodes
    end = count if step.num_prefills else len(out)
    if count:
        tokens[:end].decode(starts[: count + 1], slots[:count], None, out[:end])
    if step.num_prefills:
        tokens[end:].prefill(
            step.prefill_query_start_loc,
            step.prefill_state_indices,
            step.prefill_has_initial_state,
            out[end:],
        )


class _GatedDeltaNet(qwen_gdn_linear_attn.QwenGatedDeltaNetAttention):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._is_ours = _parts.takes("recurrent", _releases.delta_rule_obstacle(self))
        if self._is_ours:
            _releases.check_drafts(self)
            self._forward_method = (
                self.forward_cuda
            )  # It calls the core, on any device.
            _releases.use_plain_core(self)

    @override
    def _forward_core(
        self, mixed_qkv: Tensor, b: Tensor, a: Tensor, core_attn_out: Tensor
    ) -> None:
        if not self._is_ours:
            super()._forward_core(mixed_qkv, b, a, core_attn_out)
            return
        steps = get_forward_context().attn_metadata
        if steps is None:  # vLLM is measuring memory, and has no states yet.
            core_attn_out.zero_()
            return
        step = steps[self.prefix]
        core_attn_out[step.num_actual_tokens :].zero_()
        out = core_attn_out[: step.num_actual_tokens]
        tokens = _Tokens(self, mixed_qkv, b, a)[: step.num_actual_tokens]
        if step.spec_sequence_masks is None:
            _run_others(tokens, step, out)
        elif not (step.num_prefills or step.num_decodes):
            _run_drafts(tokens, step, out)
        else:
            for run, index in [
                (_run_drafts, step.spec_token_indx),
                (_run_others, step.non_spec_token_indx),
            ]:
                part = out.new_empty(len(index), *out.shape[1:])
                run(tokens[index], step, part)
                out[index] = part


def register() -> None:
    _layers.substitute(qwen_gdn_linear_attn.QwenGatedDeltaNetAttention, _GatedDeltaNet)
