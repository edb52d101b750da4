"""Recurrent layers built from the operators, beside transformers' own."""

import itertools

import pytest
import torch
import transformers
from transformers.models.mamba2.modeling_mamba2 import Mamba2Mixer
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextGatedDeltaNet

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.devices import GPU, NEEDS_GPU

pytestmark = pytest.mark.parametrize(
    "device", ["cpu", pytest.param(GPU, marks=NEEDS_GPU)]
)
HIDDEN, SLOTS, DRAFTS = 48, 9, 3


class Layer:
    """Keeps pools of states, and takes packed tokens. Sequence i has `slots[i]`."""

    dtype = torch.float32  # Of the tokens that the operators get.

    def __init__(self, module, state, device):
        for parameter in module.parameters():
            parameter.requires_grad_(False).normal_(std=0.3)
        self.module = module.eval().to(device)
        self.taps = self.module.conv1d.weight[:, 0]
        columns = self.taps.shape[1] - 2 + DRAFTS
        self.inputs = torch.full(
            (SLOTS, columns, len(self.taps)), torch.nan, device=device
        ).mT
        self.states = torch.full((SLOTS, *state), torch.nan, device=device)

    def __call__(self, x, lengths, slots, goes_on=None, accepted=None):
        """It is a prefill if `goes_on` says which sequences have a state."""
        starts = torch.tensor([0, *lengths], device=x.device).cumsum(0)
        slots, goes_on, accepted = (
            None if v is None else torch.tensor(v, device=x.device)
            for v in (slots, goes_on, accepted)
        )
        mixed, *others = self.project(x)
        mixed = mixed.to(self.dtype)
        weights = self.taps, self.module.conv1d.bias
        if goes_on is not None:
            mixed = ops.causal_conv1d_fn(
                mixed.T, *weights, self.inputs, starts, slots, goes_on
            ).T
        else:
            first = slots if slots.dim() == 1 else slots[:, 0]
            mixed = ops.causal_conv1d_update(
                mixed, self.inputs, *weights, first, accepted, starts, "silu"
            )
        packing = dict(cu_seqlens=starts) | (
            dict(num_accepted_tokens=accepted)
            if goes_on is None
            else dict(has_initial_state=goes_on)
        )
        return self.mix(mixed, *others, slots, goes_on is not None, packing)


class GatedDeltaNet(Layer):
    def __init__(self, device):
        config = transformers.Qwen3NextConfig(
            hidden_size=HIDDEN,
            linear_num_key_heads=2,
            linear_num_value_heads=4,
            linear_key_head_dim=16,
            linear_value_head_dim=24,
        )
        super().__init__(Qwen3NextGatedDeltaNet(config, 0), (4, 24, 16), device)

    def project(self, x):
        module = self.module
        *qkv, z, b, a = module.fix_query_key_value_ordering(
            module.in_proj_qkvz(x[None]), module.in_proj_ba(x[None])
        )
        return torch.cat([part[0].flatten(1) for part in qkv], 1), z, a, b

    def mix(self, mixed, z, a, b, slots, is_prefill, packing):
        module = self.module
        q, k, v = mixed[None].split([32, 32, 96], -1)
        rule = (
            ops.chunk_gated_delta_rule
            if is_prefill
            else ops.fused_recurrent_gated_delta_rule
        )
        y = rule(
            q.unflatten(2, (2, 16)),
            k.unflatten(2, (2, 16)),
            v.unflatten(2, (4, 24)),
            a,
            b,
            self.states,
            ssm_state_indices=slots,
            A_log=module.A_log,
            dt_bias=module.dt_bias,
            use_qk_l2norm_in_kernel=True,
            **packing,
        )
        y = y[0] if is_prefill else y
        return module.out_proj(module.norm(y.float(), z)[0].flatten(1))


class Mamba2(Layer):
    def __init__(self, device):
        config = transformers.Mamba2Config(
            hidden_size=HIDDEN,
            num_heads=4,
            head_dim=24,
            n_groups=2,
            state_size=16,
            chunk_size=32,
        )
        super().__init__(Mamba2Mixer(config, 0), (4, 24, 16), device)

    def project(self, x):
        z, mixed, dt = self.module.in_proj(x).split([96, 160, 4], -1)
        return mixed, z, dt

    def mix(self, mixed, z, dt, slots, is_prefill, packing):
        module = self.module
        x, b, c = mixed.split([96, 32, 32], -1)
        operands = (
            x.unflatten(1, (4, 24)),
            dt,
            -module.A_log.exp(),
            b.unflatten(1, (2, 16)),
            c.unflatten(1, (2, 16)),
            module.D,
        )
        options = packing | dict(
            dt_bias=module.dt_bias, dt_softplus=True, state_batch_indices=slots
        )
        if is_prefill:
            y = ops.mamba_chunk_scan_combined(
                *operands, initial_states=self.states, **options
            )
        else:
            y = ops.selective_state_update(self.states, *operands, **options)
        return module.out_proj(module.norm(y.flatten(1).float(), z))


@pytest.fixture(params=[GatedDeltaNet, Mamba2])
def layer(request, device):
    torch.manual_seed(0)
    return request.param(device)


def assert_like_transformers(layer, x, parts):
    torch.testing.assert_close(
        torch.cat(parts), layer.module(x[None])[0], rtol=1e-4, atol=1e-4
    )


def test_two_prompts_in_chunks_and_then_decodes(layer, device):
    a, b = (
        torch.randn(100, HIDDEN, device=device),
        torch.randn(5, HIDDEN, device=device),
    )
    first = layer(torch.cat([a[:70], b[:1]]), [70, 1], [4, 2], goes_on=[False, False])
    second = layer(torch.cat([b[1:3], a[70:98]]), [2, 28], [2, 4], goes_on=[True, True])
    # The second of these three is padding.
    steps = [
        layer(torch.stack([a[i], a[i] * torch.nan, b[i]]), [1] * 3, [4, -1, 2])
        for i in (-2, -1)
    ]
    assert_like_transformers(
        layer, a, [first[:70], second[2:], *(y[:1] for y in steps)]
    )
    assert_like_transformers(
        layer, b, [first[70:], second[:2], *(y[2:] for y in steps)]
    )


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_a_prompt_in_a_half_type(layer, device, half):
    """It is rounded before the convolution and the scan, within that, and after."""
    layer.dtype, x = half, torch.randn(200, HIDDEN, device=device)
    parts = [
        layer(x[:130], [130], [3], goes_on=[False]),
        layer(x[130:199], [69], [3], goes_on=[True]),
        layer(x[199:], [1], [3]),
    ]
    expected = layer.module(x[None])[0]
    error = (torch.cat(parts) - expected).norm() / expected.norm()
    assert error < 2 * torch.finfo(half).eps


def test_rejected_drafts_leave_no_trace(layer, device):
    x = torch.randn(17, HIDDEN, device=device)
    parts, done, accepted = [layer(x[:10], [10], [5], goes_on=[False])], 10, 1
    for count in (2, 1, 3, 1):
        drafts = torch.cat([x[done : done + count], torch.randn_like(x[count:DRAFTS])])
        parts.append(layer(drafts, [DRAFTS], [[5, 1, 7]], accepted=[accepted])[:count])
        done, accepted = done + count, count
    assert_like_transformers(layer, x, parts)


def test_any_cut_of_a_prompt_leaves_the_same_bits(layer, device):
    x = torch.randn(90, HIDDEN, device=device)
    mixed, *others = layer.project(x)  # A GEMM's bits depend on its rows.
    for slot, cuts in [(0, [0, 90]), (1, [0, 1, 67, 89, 90])]:
        for begin, end in itertools.pairwise(cuts):
            parts = [
                t.narrow(t.shape.index(90), begin, end - begin)
                for t in (mixed, *others)
            ]
            layer.project = lambda _, parts=parts: parts
            layer(
                x, [end - begin], [slot], goes_on=None if begin == 89 else [begin > 0]
            )
    assert_same_bits(layer.states[0], layer.states[1])
    assert layer.states[0].isfinite().all()
