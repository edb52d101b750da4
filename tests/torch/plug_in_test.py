"""Operators on a device that only torch has kernels for."""

import contextlib
import os
import subprocess
import sys
import types

import pytest
import torch
from torch.testing import assert_close

from infini import ops
from tests.torch import plug_in

DEVICE = os.environ.get("PLUG_IN_DEVICE", "npu")
PLATFORM = {"npu": "ascend", "mlu": "cambricon", "musa": "moore"}.get(DEVICE, "other")
KERNELS = plug_in.install(DEVICE)


def on_device(value):
    if isinstance(value, list):
        return [on_device(member) for member in value]
    return plug_in.Remote(value.clone()) if torch.is_tensor(value) else value


def normal(*shape):
    return torch.randn(shape)


def integers(*values):
    return torch.tensor(values)


torch.manual_seed(0)
X, CACHE, TOKENS = normal(3, 8), normal(4, 2, 2, 8), normal(3, 2, 8)
CALLS = {
    "add": [X, 2, 0.5],
    "apply_penalties": [X, integers([0, 8], [1, 1], [-1, 7]), integers([0, 2], [3, 3], [8, 8]), 0.5, X[:, 0], 1.5],
    "apply_token_bitmask_inplace": [X, integers([5], [6]).int(), integers(1, -1)],
    "argmax": [X, 1],
    "cast": [X * 999, torch.float8_e4m3fn],
    "causal_conv1d_fn": [TOKENS, X[:2, :4], None, normal(4, 2, 3), None, integers(3, -1, 0), integers(1, 0, 1).bool()],
    "causal_conv1d_update": [X, normal(4, 8, 3), normal(8, 4), X[0], integers(3, -1, 0)],
    "cat": [[X, X], 1],
    "chain_speculative_sampling": [torch.eye(4)[None, :2], integers([0, 1]), torch.eye(4)[None, [0, 3, 2]], integers(0), integers(5)],
    "copy": [X],
    "cumsum": [X, 1],
    "embedding": [integers(2, 0, 2), X, None, 1.0],
    "fill": [X, 7],
    "flash_attn_with_kvcache": [normal(2, 1, 4, 8), CACHE, CACHE + 1, *normal(2, 2, 1, 2, 8), *normal(2, 9, 3), integers(3, 1), None, None, integers([3, 1], [0, -1])],
    "fused_add_rms_norm": [X, X + 1, X[0]],
    "gelu_and_mul": [X],
    "fused_qk_norm_rope": [normal(3, 32), X[0], X[1], X, integers(2, 0, 1), 2, 1, 1, 8],
    "fused_recurrent_gated_delta_rule": [CACHE, CACHE / 9, CACHE + 1, -normal(4, 2, 2).abs(), CACHE[..., 0], normal(4, 2, 8, 8)],
    "gemm": [X, X, None, 0.5, None, 0, 1],
    "layer_norm": [X, X[0]],
    "linear": [X, X, X[0, :3]],
    "log_softmax": [X, 1],
    "lora_shrink": [X, [TOKENS, TOKENS + 1], integers(2, -1, 0), 0.5, normal(2, 3, 2)],
    "mamba_chunk_scan_combined": [CACHE, CACHE[..., 0], -X[0, :2].abs(), CACHE + 1, CACHE - 1],
    "reshape_and_cache_flash": [TOKENS, TOKENS + 1, integers(5, -1, 0), CACHE, CACHE + 1],
    "rotary_embedding": [integers(2, 0, 1), TOKENS, None, X, 8],
    "scaled_dot_product_attention": [TOKENS, TOKENS, TOKENS, None, 0.0, True],
    "softmax": [X],
    "top_k_renorm_probs": [X.softmax(1), integers(2, 0, 9)],
    "top_k_top_p_sampling_from_logits": [X, 1, 0.5],
    "top_p_renorm_probs": [X.softmax(1), 0.7],
    "topk": [X, 2],
}  # fmt: skip


def tensors_in(*values):
    leaves = torch.utils._pytree.tree_leaves(values)
    return [t.cpu().float() for t in leaves if torch.is_tensor(t)]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_equals_the_cpus_and_never_waits(name):
    function = getattr(ops, name)
    local = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, CALLS[name])
    remote = on_device(CALLS[name])
    plug_in.waits.clear()
    results = function(*remote)
    assert not plug_in.waits
    assert all(
        t.device.type == DEVICE
        for t in torch.utils._pytree.tree_leaves(results)
        if t is not None
    )
    assert_close(tensors_in(results, remote), tensors_in(function(*local), local))


def test_attention_copies_what_a_fused_kernel_could_not_read():
    def attend(tokens):
        sliced = tokens[:1, :, 1:].expand(3, 2, 7)
        return ops.scaled_dot_product_attention(sliced, sliced, sliced)

    assert_close(attend(on_device(TOKENS)).cpu(), attend(TOKENS))


def test_indexes_out_of_range_are_skipped():
    rows = ops.embedding(on_device(integers(1, 3, -1)), on_device(X))
    assert_close(rows.cpu(), torch.stack([X[1], 0 * X[0], 0 * X[0]]))
    keys, values, tokens, slots = on_device(
        [CACHE, CACHE, TOKENS, integers(8, -1, 2**40)]
    )
    ops.reshape_and_cache_flash(tokens, tokens, slots, keys, values)
    assert_close(keys.cpu(), CACHE)


def test_the_samplers_take_indexes_out_of_range_for_padding():
    strays, logits = on_device([integers(9, -2, 2**40), X])
    ops.apply_penalties(logits, strays[:, None], strays[:, None], 1, 1, 2)
    ops.apply_token_bitmask_inplace(logits, on_device(torch.zeros(3, 1).int()), strays)
    assert_close(logits.cpu(), X)
    p = on_device(torch.eye(8)[:6].view(3, 2, 8))
    out = ops.chain_speculative_sampling(p[:, :1], strays[:, None], p)
    assert out.cpu().tolist() == [[0, -1], [2, -1], [4, -1]]


@pytest.mark.parametrize(
    ("starts", "slots", "accepted"),
    [
        ([0, 1, 2**40], [2, 3], 1),
        ([0, 1, -5], [2, 3], 1),
        ([0, 1, 4], [2, 3], 1),  # It is longer than its slots.
        ([0, 1, 2], [4, 3], 1),
        ([0, 1, 2], [2, 3], 3),
        ([0, 1, 2], [2, 3], -1),
    ],
)
def test_a_recurrent_sequence_with_an_index_out_of_range_is_padding(
    starts, slots, accepted
):
    def run(place, starts, slots, accepted):
        states, *others = place(
            [
                normal(4, 2, 8, 3),
                normal(4, 2, 8),
                normal(4, 2),
                -normal(2).abs(),
                normal(4, 1, 3),
                normal(4, 1, 3),
            ]
        )
        packing = place(
            [integers([1, 0], slots), None, integers(2, accepted), integers(*starts)]
        )
        out = ops.selective_state_update(states, *others, None, None, None, *packing)
        return out.cpu(), states.cpu()

    torch.manual_seed(1)
    expected = run(list, [0, 1, 2], [-1, -1], 1)
    torch.manual_seed(1)
    assert_close(run(on_device, starts, slots, accepted), expected)


def test_the_device_has_implementation_8_alone():
    for op_class in (ops.RmsNorm, ops.Abs):
        assert op_class.active_implementation_indices(DEVICE) == [8]
        assert op_class.active_implementation_indices(PLATFORM) == [8]
        assert op_class.active_implementation_indices("iluvatar") == []
    x = on_device(X)
    assert ops.Relu(x).implementation_index == 8
    with pytest.raises(NotImplementedError, match=f"must be one of 8 on {PLATFORM}"):
        ops.relu(x, implementation_index=0)
    with pytest.raises(ValueError, match=f"`other` must be on {PLATFORM}:0"):
        ops.add(x, X)
    negated = on_device(X)
    torch._C._set_neg(negated, True)
    with pytest.raises(ValueError, match="lazily negated"):
        ops.relu(negated)
    with pytest.raises(ValueError, match="must not overlap"):
        ops.matmul(*[on_device(X[:, :3])] * 3)


def test_a_given_stream_is_current_for_the_call(monkeypatch):
    backend, seen = getattr(torch, DEVICE), []
    current = types.SimpleNamespace(**{f"{DEVICE}_stream": 16})
    monkeypatch.setattr(backend, "current_stream", lambda _: current, raising=False)
    x = on_device(X)
    assert_close(ops.relu(x, stream=16).cpu(), X.relu())
    with pytest.raises(NotImplementedError, match="`stream` must be torch's current"):
        ops.relu(x, stream=32)

    @contextlib.contextmanager
    def stream(external):
        seen.append((external, out.cpu()))
        yield
        seen.append((external, out.cpu()))

    monkeypatch.setattr(backend, "ExternalStream", lambda at, _: at, raising=False)
    monkeypatch.setattr(backend, "stream", stream, raising=False)
    out = on_device(X)
    ops.neg(x, out, handle=ops.Handle(32))
    assert_close(seen, [(32, X), (32, -X)])


@pytest.mark.parametrize(
    "device", [] if "PLUG_IN_DEVICE" in os.environ else ["mlu", "musa", "novel"]
)
def test_other_device_types(device):
    """A process can have only one."""
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__],
        env=os.environ | {"PLUG_IN_DEVICE": device},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
