"""Round-to-nearest quantizers, which write checkpoints as each format's tools do.

Each takes an N x K weight, and returns its tensors and the weights that they stand for.
"""

import functools
import json
import re

import safetensors.torch
import torch
import transformers

from examples.llama.tests import models_testing as models

_E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
_FP8 = torch.float8_e4m3fn


def _words(codes, bits, order=None):
    """Packs the last dimension into int32, from the lowest bits up."""
    codes = codes.long().unflatten(-1, (-1, 32 // bits))
    codes = codes if order is None else codes[..., order]
    return (codes << torch.arange(0, 32, bits)).sum(-1).int()


def _integers(weight, bits, group, order=None):
    """Returns codes, zero points, scales and weights. `order` sorts columns by group."""
    order = torch.arange(weight.shape[1]) if order is None else order
    groups = weight[:, order].unflatten(1, (-1, group))
    low, high = groups.amin(2).clamp(max=0), groups.amax(2).clamp(min=0)
    scales = ((high - low) / (2**bits - 1)).half().clamp(min=1e-5)
    zeros = (-low / scales).round()
    codes = (groups / scales[..., None] + zeros[..., None]).round()
    codes = codes.clamp(0, 2**bits - 1)
    values = (codes - zeros[..., None]) * scales[..., None]
    codes, values = (x.flatten(1)[:, order.argsort()] for x in (codes, values))
    return codes, zeros, scales, values


def awq(weight):
    codes, zeros, scales, values = _integers(weight, 4, 32)
    qweight, qzeros = (_words(x.T, 4, [0, 2, 4, 6, 1, 3, 5, 7]) for x in (codes, zeros))
    return dict(qweight=qweight, qzeros=qzeros, scales=scales.T), values


def gptq(weight, bits=4, less=1, reordered=False):
    columns = weight.shape[1]
    order = torch.arange(columns)
    if reordered:  # Gates share an order with their up projections, as real ones do.
        order = torch.randperm(columns, generator=torch.manual_seed(len(weight)))
    codes, zeros, scales, values = _integers(weight, bits, 32, order)
    tensors = dict(
        qweight=_words(codes, bits).T,
        qzeros=_words((zeros.T - less) % 2**bits, bits),
        scales=scales.T,
        g_idx=(order.argsort() // 32).int(),
    )
    return tensors, values


def gptq_symmetric(weight):
    groups = weight.unflatten(1, (-1, 32))
    scales = (groups.abs().amax(2, keepdim=True) / 7).half()
    codes = (groups / scales).round()
    scales_by_group = scales[..., 0].T
    tensors = dict(
        qweight=_words(codes.flatten(1) + 8, 4).T,
        qzeros=_words(torch.full_like(scales_by_group, 7), 4),
        scales=scales_by_group,
        g_idx=(torch.arange(weight.shape[1]) // 32).int(),
    )
    return tensors, (codes * scales).flatten(1)


def compressed_int4(weight):
    codes, zeros, scales, values = _integers(weight, 4, 32)
    tensors = dict(
        weight_packed=_words(codes, 4),
        weight_zero_point=_words(zeros.T, 4).T,
        weight_scale=scales,
        weight_shape=torch.tensor(weight.shape),
    )
    return tensors, values


def compressed_int8(weight):
    scales = weight.abs().amax(1, keepdim=True) / 127
    codes = (weight / scales).round()
    return dict(weight=codes.to(torch.int8), weight_scale=scales), codes * scales


def fp8_by_tensor(weight):
    scale = weight.abs().max() / 448
    codes = (weight / scale).to(_FP8)
    tensors = dict(weight=codes, weight_scale=scale, input_scale=torch.tensor(0.1))
    return tensors, codes.float() * scale


def fp8_by_row(weight):
    scales = weight.abs().amax(1, keepdim=True) / 448
    codes = (weight / scales).to(_FP8)
    return dict(weight=codes, weight_scale=scales), codes.float() * scales


def fp8_by_block(weight):
    """Its scales are random, so that a block with another's shows."""
    blocks = [-(-size // 128) for size in weight.shape]
    scales = weight.abs().max() / 448 * (1 + 3 * torch.rand(blocks))
    spread = torch.kron(scales, torch.ones(128, 128))[: len(weight), : weight.shape[1]]
    codes = (weight / spread).to(_FP8)
    return dict(weight=codes, weight_scale_inv=scales), codes.float() * spread


def _e2m1(groups, scales):
    sizes = (groups / scales[..., None]).abs().contiguous()
    codes = torch.bucketize(sizes, (_E2M1[1:] + _E2M1[:-1]) / 2)
    values = _E2M1[codes] * groups.sign() * scales[..., None]
    codes = (codes + 8 * (groups < 0)).flatten(-2).byte()
    return codes[..., 0::2] | codes[..., 1::2] << 4, values.flatten(-2)


def mxfp4(weight):
    groups = weight.unflatten(-1, (-1, 32))
    exponents = (groups.abs().amax(-1) / 6).log2().ceil()
    codes, values = _e2m1(groups, 2**exponents)
    return dict(weight_packed=codes, weight_scale=(exponents + 127).byte()), values


def nvfp4(weight, divides=False):
    groups, scale = weight.unflatten(1, (-1, 16)), weight.abs().max() / 6 / 448
    scales = (groups.abs().amax(2) / 6 / scale).to(_FP8)
    codes, values = _e2m1(groups, scales.float() * scale)
    tensors = dict(weight=codes, weight_scale_2=scale)
    if divides:
        tensors = dict(weight_packed=codes, weight_global_scale=1 / scale[None])
    return tensors | dict(weight_scale=scales), values


def _compressed(format, inputs=None, **weights):
    groups = dict(
        group_0=dict(targets=["Linear"], weights=weights, input_activations=inputs)
    )
    return dict(
        quant_method="compressed-tensors",
        format=format,
        config_groups=groups,
        ignore=["lm_head", r"re:.*\.gate$"],
    )


_FP8_CONFIG = dict(
    quant_method="fp8",
    modules_to_not_convert=[f"model.layers.{i}.mlp.gate" for i in range(3)],
)
_GPTQ = dict(quant_method="gptq", bits=4, group_size=32)
FORMATS = {  # Each one's quantizer, and its `quantization_config`.
    "awq": (
        awq,
        dict(
            quant_method="awq", bits=4, group_size=32, version="gemm", zero_point=True
        ),
    ),
    "gptq": (gptq, _GPTQ),
    "gptq_symmetric": (gptq_symmetric, _GPTQ | dict(sym=True, desc_act=False)),
    "gptq_reordered": (
        functools.partial(gptq, reordered=True),
        _GPTQ | dict(desc_act=True),
    ),
    "gptq_v2": (
        functools.partial(gptq, bits=8, less=0),
        _GPTQ | dict(bits=8, checkpoint_format="gptq_v2"),
    ),
    "compressed_int4": (
        compressed_int4,
        _compressed("pack-quantized", num_bits=4, group_size=32, symmetric=False),
    ),
    "compressed_int8": (
        compressed_int8,
        _compressed("int-quantized", num_bits=8, group_size=None),
    ),
    "compressed_nvfp4": (
        functools.partial(nvfp4, divides=True),
        _compressed("nvfp4-pack-quantized", num_bits=4, group_size=16),
    ),
    "compressed_mxfp4": (
        mxfp4,
        _compressed("mxfp4-pack-quantized", num_bits=4, group_size=32),
    ),
    "compressed_fp8": (
        fp8_by_row,
        _compressed(
            "float-quantized",
            dict(num_bits=8, type="float", strategy="token", dynamic=True),
            num_bits=8,
            type="float",
            strategy="channel",
        ),
    ),
    "modelopt_fp8": (fp8_by_tensor, dict(quant_method="modelopt", quant_algo="FP8")),
    "fp8_by_tensor": (fp8_by_tensor, _FP8_CONFIG | dict(activation_scheme="static")),
    "fp8_by_block": (
        fp8_by_block,
        _FP8_CONFIG | dict(activation_scheme="dynamic", weight_block_size=[128, 128]),
    ),
    "modelopt": (nvfp4, dict(quant_method="modelopt", quant_algo="NVFP4")),
    "mxfp4": (None, dict(quant_method="mxfp4")),  # gpt-oss's stacks of experts.
}


def _quantized(name, tensor, quantizer):
    if quantizer is None and re.search(r"experts\.\w+_proj$", name):
        tensors, values = mxfp4(tensor.mT)
        blocks = tensors["weight_packed"].unflatten(2, (-1, 16))
        scales = tensors["weight_scale"]
        return {f"{name}_blocks": blocks, f"{name}_scales": scales}, values.mT
    if quantizer and re.search(r"proj\w*\.weight$", name) and len(tensor) % 8 == 0:
        tensors, values = quantizer(tensor.float())
        prefix = name.removesuffix("weight")
        return {prefix + key: part for key, part in tensors.items()}, values
    return {name: tensor}, tensor


def peer_of(config, tensors):
    """Returns transformers' model of weights that go by their names in a file."""
    kind = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    peer, report = kind.from_pretrained(
        None,
        config=config,
        state_dict=tensors,
        dtype=torch.float32,
        output_loading_info=True,
    )
    assert not any(report.values()), report
    return peer.requires_grad_(False)


def save_quantized(source, folder, format):
    """Quantizes a folder's projections. Returns the peer of the dequantized weights."""
    quantizer, settings = FORMATS[format]
    torch.manual_seed(0)
    stored, dequantized = {}, {}
    for name, tensor in models.read_tensors(source).items():
        parts, dequantized[name] = _quantized(name, tensor, quantizer)
        stored |= {key: part.contiguous() for key, part in parts.items()}
    assert len(stored) > len(dequantized)
    folder.mkdir(exist_ok=True)
    safetensors.torch.save_file(stored, folder / "model.safetensors")
    config = json.loads((source / "config.json").read_text())
    config["quantization_config"] = settings
    (folder / "config.json").write_text(json.dumps(config))
    return peer_of(transformers.AutoConfig.from_pretrained(source), dequantized)


def save_tiny_quantized(folder, name, format, **changes):
    sizes = dict(hidden_size=192, intermediate_size=320)
    models.save_tiny(folder / "plain", name, **sizes | changes)
    return save_quantized(folder / "plain", folder, format)
