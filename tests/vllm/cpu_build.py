"""A vLLM plug-in for the tests, which lets the CUDA wheel's Python code run on a CPU.

It defines, in torch, the compiled operators that vLLM calls around our layers.
"""

import torch
import vllm.platforms

_TOPK = (
    "(Tensor(a!) weights, Tensor(b!) ids, Tensor(c!) rows, Tensor logits,"
    " bool renormalize, Tensor? bias, Tensor? is_padding=None) -> ()"
)


def _topk_softmax(weights, ids, rows, logits, renormalize, bias, is_padding=None):
    assert bias is None
    best, chosen = logits.float().softmax(1).topk(ids.shape[1])
    weights.copy_(best / best.sum(1, keepdim=True) if renormalize else best)
    ids.copy_(chosen)
    if is_padding is not None:
        ids[is_padding] = -1


def _nothing(*args):
    pass


def _no_kernel(*args, **kwargs):
    return None, None


def platform():
    """Has vLLM detect its CPU platform, as its build for CPUs does."""
    vllm.platforms.builtin_platform_plugins["cpu"] = lambda: (
        "vllm.platforms.cpu.CpuPlatform"
    )


def attach():
    from vllm.model_executor.layers.fused_moe.oracle import int_wna16, mxfp4
    from vllm.v1.attention.backends.mla.prefill import registry
    from vllm.v1.sample.ops import topk_topp_sampler

    topk_topp_sampler.HAS_TRITON = False  # The interpreter cannot run that kernel.
    # vLLM's 4-bit experts look for a kernel as they are made, before ours replace them.
    for select in [int_wna16.select_wna16_moe_backend, mxfp4.select_mxfp4_moe_backend]:
        select.__code__ = _no_kernel.__code__
    registry.register_mla_prefill_backend(
        registry.MLAPrefillBackendEnum.FLASH_ATTN, "tests.vllm.mla_prefill.Backend"
    )
    # The activation layers of 0.26 look these up, and never call them here.
    for name in ["silu_and_mul", "gelu_and_mul", "gelu_tanh_and_mul"]:
        torch.library.define(f"_C::{name}", "(Tensor(a!) out, Tensor x) -> ()")
    for name, signature, function in [
        ("_C::init_cpu_memory_env", "(int[] nodes) -> ()", _nothing),
        # Only a warm-up filters: the tests are greedy.
        ("_C::cpu_topk_topp_exact", "(Tensor x, Tensor? k, Tensor? p) -> ()", _nothing),
        ("_moe_C::topk_softmax", _TOPK, _topk_softmax),
    ]:
        torch.library.define(name, signature)
        torch.library.impl(name, "default", function)
