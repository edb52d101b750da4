"""A model's calls, with the kernel that each should get."""

import functools
import json
import os

import pytest
import torch

from infini import ops

os.environ["INFINI_OPS_TRACE_CALLS"] = "1"  # The first call reads it.

ON_HOPPER = pytest.mark.skipif(
    ops.unavailable_reason("cuda") is not None
    or 2 not in ops.FlashAttnVarlenFunc.active_implementation_indices("cuda")
    or torch.cuda.get_device_capability() != (9, 0),
    reason="GPU cases skipped: they need --config=nvidia and a Hopper card",
)
PORTABLE = pytest.mark.skipif(
    ops.unavailable_reason("cuda") is not None
    or 2 in ops.FlashAttnVarlenFunc.active_implementation_indices("cuda"),
    reason="GPU cases skipped: they need --config=portable, or another vendor's card",
)


def half(*shape):
    return torch.randn(shape, dtype=torch.bfloat16)


def int32(*values):
    return torch.tensor(values, dtype=torch.int32)


def linear(tokens, n=512, **options):
    return ops.Linear, (half(tokens, 4096), half(n, 4096)), options


def wide_layer():
    return ops.Linear, (half(64, 64), half(28672, 64)), {}


def router(tokens, *bias):
    arguments = half(tokens, 4096), half(512, 4096), *bias
    return ops.Linear, arguments, dict(out_dtype=torch.float32)


def whole_router(tokens, experts=128):
    arguments = half(tokens, 2048), half(experts, 2048) / 45
    return ops.LinearTopkSoftmax, arguments, dict(topk=8)


def strided_linear():
    return ops.Linear, (half(32, 128)[:, ::2], half(128, 128)[::2, ::2]), {}


def decode(keys):
    cache = half(1, keys, 2, 128), half(1, keys, 2, 128)
    return ops.FlashAttnWithKvcache, (half(1, 1, 8, 128), *cache), {}


def paged_decodes():
    q, k, v = half(8, 8, 64), *half(2, 64, 16, 2, 64)
    table = torch.arange(64, dtype=torch.int32).view(8, 8)
    options = dict(seqused_k=int32(*[99] * 8), block_table=table, max_seqlen_q=1)
    return ops.FlashAttnVarlenFunc, (q, k, v, int32(*range(9))), options


def prefill(size=128):
    qkv = [half(1, 4, 512, size) for _ in range(3)]
    return ops.ScaledDotProductAttention, qkv, dict(is_causal=True)


def window():
    q, k, v = half(3, 1, 512, 4, 128)
    return ops.FlashAttnWithKvcache, (q, k, v), dict(window_size=(127, 0))


def decodes_and_a_chunk():
    q, k, v = half(258, 8, 128), half(6000, 2, 128), half(6000, 2, 128)
    starts = int32(0, 1, 2, 258), int32(0, 2000, 4000, 6000)
    return ops.FlashAttnVarlenFunc, (q, k, v, *starts), dict(causal=True)


def vocabulary(op, *settings):
    return op, (half(3, 32000), *settings), {}


def masked():
    qkv = [half(1, 4, 512, 64) for _ in range(3)]
    return ops.ScaledDotProductAttention, qkv, dict(attn_mask=half(512, 512) > 0)


def packed_float8_decodes(max_seqlen_q=None):
    k, v = half(2, 600, 2, 128).to(torch.float8_e4m3fn)
    starts = torch.arange(301), torch.arange(0, 601, 2)
    arguments = half(300, 8, 128), k, v, *starts
    return ops.FlashAttnVarlenFunc, arguments, dict(max_seqlen_q=max_seqlen_q)


def mla(heads):
    arguments = half(1, 1, heads, 576), half(16, 64, 1, 576), torch.arange(16)[None]
    return ops.FlashMlaWithKvcache, (*arguments, int32(1000)), {}


def conv(channels, filters, dtype=torch.bfloat16, groups=1, side=28):
    input, weight = (
        half(8, channels, side, side),
        half(filters, channels // groups, 3, 3),
    )
    return ops.Conv2d, (input.to(dtype), weight.to(dtype)), dict(groups=groups)


def scaled_mm(dtype, tokens=64, n=128):
    a, b = (half(tokens, 256) * 9).to(dtype), (half(n, 256) * 9).to(dtype).T
    scales = torch.rand(tokens, 1), torch.rand(1)
    return ops.CutlassScaledMm, (a, b, *scales), dict(out_dtype=torch.bfloat16)


def block_scaled_mm(n):
    op, (a, b, *_), options = scaled_mm(torch.float8_e4m3fn, 300, n)
    return op, (a, b, torch.rand(300, 2), torch.rand(2, 2)), options


def tensor_scale():
    return ops.ScaledFp8Quant, (half(64, 256),), dict(use_per_token_if_dynamic=False)


def q4_0(*shape):
    *rows, k = shape
    blocks = torch.randint(4, 32, [*rows, k // 32 * 18], dtype=torch.uint8)
    return ops.pack_weight("q4_0", blocks=blocks)


def quantized(tokens, n=512, k=1024, **options):
    return ops.QuantizedLinear, (half(tokens, k), q4_0(n, k)), options


def float8_layer(tokens, **options):
    weight = half(512, 1024).to(torch.float8_e4m3fn)
    packed = ops.pack_weight("fp8", weight=weight, weight_scale=torch.ones(()))
    return ops.QuantizedLinear, (half(tokens, 1024), packed), options


def experts(weight, tokens=40):
    weights, ids = torch.rand(tokens, 8).topk(2)
    arguments = half(tokens, 256), weight(8, 128, 256), weight(8, 256, 64), weights, ids
    return ops.FusedExperts, arguments, {}


def delta_rule(dtype):
    qkv, gates = half(3, 1, 70, 2, 64).to(dtype) / 8, torch.rand(2, 1, 70, 2)
    return ops.ChunkGatedDeltaRule, (*qkv, -gates[0], gates[1]), {}


def mamba():
    keys = half(2, 1, 70, 1, 128)
    arguments = half(1, 70, 4, 64), half(1, 70, 4), -torch.rand(4), *keys
    return ops.MambaChunkScanCombined, arguments, {}


def causal_conv(width):
    return ops.CausalConv1dFn, (half(1, 64, 70), half(64, width)), {}


def shrink(tokens):
    arguments = half(tokens, 4096), [half(2, 16, 4096)] * 3, torch.arange(tokens) % 2
    return ops.LoraShrink, arguments, dict(output_tensor=torch.empty(3, tokens, 16))


def expand(tokens, rank=16):
    inputs, mapping = torch.randn(1, tokens, rank), torch.arange(tokens) % 2
    arguments = inputs, [half(2, 4096, rank)], mapping
    return ops.LoraExpand, arguments, dict(output_tensor=half(tokens, 4096))


def copying_output(function):
    return lambda *a, **k: (function(*a, **k), k["output_tensor"].clone())[1]


FUNCTIONS = {
    ops.ChunkGatedDeltaRule: lambda *a, **k: ops.chunk_gated_delta_rule(*a, **k)[0],
    ops.MambaChunkScanCombined: ops.mamba_chunk_scan_combined,
    ops.CausalConv1dFn: ops.causal_conv1d_fn,
    ops.LoraShrink: copying_output(ops.lora_shrink),
    ops.LoraExpand: copying_output(ops.lora_expand),
    ops.QuantizedLinear: ops.quantized_linear,
    ops.FusedExperts: ops.fused_experts,
    ops.Linear: ops.linear,
    ops.LinearTopkSoftmax: lambda *a, **k: ops.linear_topk_softmax(*a, **k)[0],
    ops.FlashAttnWithKvcache: ops.flash_attn_with_kvcache,
    ops.FlashAttnVarlenFunc: ops.flash_attn_varlen_func,
    ops.FlashMlaWithKvcache: lambda *a, **k: ops.flash_mla_with_kvcache(*a, **k)[0],
    ops.ScaledDotProductAttention: ops.scaled_dot_product_attention,
    ops.Conv2d: ops.conv2d,
    ops.CutlassScaledMm: ops.cutlass_scaled_mm,
    ops.TopPRenormProbs: ops.top_p_renorm_probs,
    ops.Argmax: ops.argmax,
    ops.Topk: lambda *a, **k: ops.topk(*a, **k)[1],
    ops.TopKTopPSamplingFromLogits: functools.partial(
        ops.top_k_top_p_sampling_from_logits, seed=1
    ),
    ops.ScaledFp8Quant: lambda *a, **k: ops.scaled_fp8_quant(*a, **k)[1],
}

# A call, its kernel on the CPU, and that on Hopper for each implementation index.
CASES = {
    "one token": (lambda: linear(1), "skinny_gemm", ["gemv", "simt"]),
    "four tokens": (lambda: linear(4), "skinny_gemm", ["skinny_gemm", "simt"]),
    "a prompt": (lambda: linear(256), "blocked_gemm", ["blas", "simt"]),
    "decodes of a wide layer": (wide_layer, "blocked_gemm", ["blas", "simt"]),
    "a token of a large layer": (lambda: linear(1, 5120), "skinny_gemm", ["gemv"]),
    "16 tokens of a large layer": (lambda: linear(16, 5120), "blocked_gemm", ["blas"]),
    "16 tokens of a larger one": (lambda: linear(16, 6144), "blocked_gemm", ["hopper_gemm"]),
    "gate one token": (lambda: linear(1, activation="silu"), "gate+skinny_gemm", ["gemv", "gate+simt"]),
    "gate four tokens": (lambda: linear(4, activation="silu"), "gate+skinny_gemm", ["skinny_gemm"]),
    "gate a prompt": (lambda: linear(2048, 2048, activation="silu"), "gate+blocked_gemm", ["hopper_gemm"]),
    "gate, odd N": (lambda: linear(2048, 514, activation="silu"), "gate+blocked_gemm", ["gate+blas"]),
    "gate a narrow batch": (lambda: linear(256, activation="silu"), "gate+blocked_gemm", ["gate+blas"]),
    "route one token": (lambda: router(1), "skinny_gemm", ["gemv", "simt"]),
    "route four tokens": (lambda: router(4), "skinny_gemm", ["skinny_gemm", "simt"]),
    "route 48 decodes": (lambda: router(48), "blocked_gemm", ["skinny_gemm", "simt"]),
    "route a prompt": (lambda: router(256), "blocked_gemm", ["blas", "simt"]),
    "route with a bias": (lambda: router(256, half(512)), "blocked_gemm", ["blas"]),
    "route with a float32 bias": (lambda: router(256, torch.randn(512)), "blocked_gemm", ["blas"]),
    "a whole router": (lambda: whole_router(1), "skinny_gemm", ["fused_router", "unfused_router+simt"]),
    "a larger router": (lambda: whole_router(1, 256), "skinny_gemm", ["unfused_router+gemv"]),
    "a prompt's router": (lambda: whole_router(2048), "blocked_gemm", ["unfused_router+blas"]),
    "strided": (strided_linear, "blocked_gemm", ["simt"]),
    "no tokens": (lambda: linear(0), "native", ["native"]),
    "decode": (lambda: decode(4096), "flash_attention", ["low_latency_decode", "split_kv_decode", "simt"]),
    "a long decode": (lambda: decode(65536), "flash_attention", ["split_kv_decode"]),
    "paged decodes": (paged_decodes, "flash_attention", ["low_latency_decode"]),
    "prefill": (prefill, "flash_attention", ["hopper_prefill", "ampere_prefill", "simt"]),
    "a window": (window, "flash_attention", ["hopper_prefill"]),
    "odd heads": (lambda: prefill(20), "flash_attention", ["simt"]),
    "mixed": (decodes_and_a_chunk, "flash_attention", ["hopper_prefill", "ampere_prefill"]),
    "heads of 512": (lambda: prefill(512), "flash_attention", ["hopper_prefill", "ampere_prefill"]),
    "a mask": (masked, "flash_attention", ["hopper_prefill", "ampere_prefill"]),
    "packed decodes": (lambda: packed_float8_decodes(1), "flash_attention", ["split_kv_decode"]),
    "maybe a prompt": (packed_float8_decodes, "flash_attention", ["hopper_prefill"]),
    "mla": (lambda: mla(128), "flash_attention", ["hopper_prefill", "ampere_prefill", "simt"]),
    "a shard of mla": (lambda: mla(16), "flash_attention", ["split_kv_decode", "split_kv_decode"]),
    "depthwise": (lambda: conv(8, 8, groups=8), "im2col+skinny_gemm", ["depthwise", "depthwise"]),
    "half conv": (lambda: conv(64, 64), "im2col+blocked_gemm", ["implicit_gemm", "direct"]),
    "float32 conv": (lambda: conv(16, 64, torch.float32, side=112), "im2col+blocked_gemm", ["float32_implicit_gemm"]),
    "rgb conv": (lambda: conv(3, 64), "im2col+blocked_gemm", ["im2col+blas"]),
    "delta rule": (lambda: delta_rule(torch.bfloat16), "recurrence", ["chunked_scan", "recurrence"]),
    "float32 delta rule": (lambda: delta_rule(torch.float32), "recurrence", ["recurrence"]),
    "mamba": (mamba, "recurrence", ["chunked_scan", "recurrence"]),
    "causal conv": (lambda: causal_conv(4), "sliding_window", ["sliding_window"]),
    "long causal conv": (lambda: causal_conv(7), "sliding_window", ["direct"]),
    "int8": (lambda: scaled_mm(torch.int8), "int8_gemm", ["hopper_gemm", "simt"]),
    "int8, odd N": (lambda: scaled_mm(torch.int8, n=131), "int8_gemm", ["multistage"]),
    "float8": (lambda: scaled_mm(torch.float8_e4m3fn), "grouped_gemm", ["hopper_gemm", "simt"]),
    "float8 prompt": (lambda: scaled_mm(torch.float8_e4m3fn, 300), "grouped_gemm", ["fp8_blas"]),
    "float8, odd N": (lambda: scaled_mm(torch.float8_e4m3fn, n=131), "grouped_gemm", ["multistage"]),
    "block scales": (lambda: block_scaled_mm(256), "grouped_gemm", ["hopper_gemm", "simt"]),
    "block scales, odd N": (lambda: block_scaled_mm(131), "grouped_gemm", ["multistage"]),
    "quantized decode": (lambda: quantized(3), "packed_gemm", ["streaming", "simt"]),
    "an odd vocabulary": (lambda: quantized(3, 1001), "packed_gemm", ["streaming"]),
    "quantized prompt": (lambda: quantized(300), "packed_gemm", ["hopper_packed", "simt"]),
    "a prompt, odd K": (lambda: quantized(300, k=96), "packed_gemm", ["dequantize+blas"]),
    "gated": (lambda: quantized(300, activation="silu"), "gate+packed_gemm", ["hopper_packed"]),
    "gated, odd K": (lambda: quantized(300, k=96, activation="silu"), "gate+packed_gemm", ["gate+blas"]),
    "float8 weights": (lambda: float8_layer(64), "packed_gemm", ["hopper_packed"]),
    "float8 weights and inputs": (lambda: float8_layer(64, allow_float8=True), "packed_gemm", ["hopper_w8a8"]),
    "experts": (lambda: experts(half), "gate+grouped_gemm", ["hopper_gemm", "simt"]),
    "a token's experts": (lambda: experts(half, 1), "gate+grouped_gemm", ["streaming"]),
    "quantized experts": (lambda: experts(q4_0), "gate+packed_gemm", ["streaming", "simt"]),
    "16 rows for each of those": (lambda: experts(q4_0, 64), "gate+packed_gemm", ["streaming"]),
    "a prompt's quantized experts": (lambda: experts(q4_0, 200), "gate+packed_gemm", ["hopper_packed"]),
    "renorm": (lambda: vocabulary(ops.TopPRenormProbs, 0.9), "quickselect", ["radix_select"]),
    "argmax": (lambda: vocabulary(ops.Argmax, 1), "native", ["native"]),
    "topk": (lambda: vocabulary(ops.Topk, 50), "native", ["native"]),
    "sampling": (lambda: vocabulary(ops.TopKTopPSamplingFromLogits, 0, 0.9), "native", ["native"]),
    "shrink one token": (lambda: shrink(1), "native", ["bgmv", "bgmv"]),
    "shrink decodes": (lambda: shrink(64), "native", ["skinny_gemm", "bgmv"]),
    "shrink a prompt": (lambda: shrink(1024), "native", ["multistage", "bgmv"]),
    "expand one token": (lambda: expand(1), "native", ["bgmv", "bgmv"]),
    "expand a prompt": (lambda: expand(256), "native", ["streaming", "bgmv"]),
    "an odd rank": (lambda: expand(4, 5), "native", ["simt", "simt"]),
    "a tensor's scale": (tensor_scale, "native", ["native"]),
}  # fmt: skip


def make(name, device):
    """Returns a function that makes the call, and one that sizes its workspace."""
    with torch.device(device):
        op, arguments, options = CASES[name][0]()
    return (
        lambda **more: FUNCTIONS[op](*arguments, **options, **more),
        lambda: op.workspace_size(*arguments, **options),
    )


def traced_kernels(capfd):
    """Returns the kernel of each call since the last reading."""
    return [
        json.loads(line.partition(" ")[2])["kernel"]
        for line in capfd.readouterr().err.splitlines()
        if line.startswith("[INFINI_OPS_TRACE_CALLS]")
    ]
