"""Every operator of the library. Each has a package of its name in this folder."""

# Its configs, each declared by `infini_config`. Every build has them all.
CONFIGS = [
    Label("//ops/kernels/gemm:matmul_config"),
]

CONFIG_NAMES = [config.name for config in CONFIGS]

def config_targets(suffix):
    """Returns one target of each config, such as its "_stub"."""
    return [config.same_package_label(config.name + suffix) for config in CONFIGS]

OPERATORS = [
    "add",
    "add_rms_norm",
    "cast",
    "cat",
    "causal_softmax",
    "concat_and_cache_mla",
    "conv1d",
    "conv2d",
    "conv3d",
    "convolution",
    "copy",
    "cutlass_scaled_mm",
    "dequantize",
    "embedding",
    "fill",
    "flash_attn_func",
    "flash_attn_varlen_func",
    "flash_attn_with_kvcache",
    "flash_mla_with_kvcache",
    "fused_add_rms_norm",
    "fused_experts",
    "gelu",
    "gelu_and_mul",
    "gemm",
    "get_cutlass_moe_mm_data",
    "grouped_topk",
    "layer_norm",
    "linear",
    "matmul",
    "merge_attn_states",
    "moe_align_block_size",
    "moe_gemm",
    "moe_sum",
    "moe_wna16_gemm",
    "mul",
    "pack_weight",
    "per_token_group_quant_fp8",
    "quantized_linear",
    "relu",
    "reshape_and_cache",
    "reshape_and_cache_flash",
    "rms_norm",
    "rotary_embedding",
    "scaled_dot_product_attention",
    "scaled_fp8_quant",
    "scaled_int8_quant",
    "sigmoid",
    "silu",
    "silu_and_mul",
    "softmax",
    "swiglu",
    "top_k_top_p_sampling_from_logits",
    "topk_sigmoid",
    "topk_softmax",
]
