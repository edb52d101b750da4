"""Random checkpoints of each format, and their weights by the formats' own rules."""

import torch

from ops.kernels.packed_weight.layouts_testing import E2M1, F8, U8
from tests.harness import N, T

GGUF_BLOCKS = {  # Values, and bytes.
    "q4_0": (32, 18),
    "q5_0": (32, 22),
    "q8_0": (32, 34),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
}


class Scales(T):
    def __init__(self, *shape, dtype=None):
        super().__init__(*shape, dtype=dtype, between=(0.001, 0.02))


class Groups(T):
    """Each column's group, in a random order."""

    may_repeat = False

    def __init__(self, *shape, size):
        super().__init__(*shape, dtype=torch.int32)
        self.size = size

    def values(self, dtype, rows, generator):
        shape = [rows if size == N else size for size in self.shape]
        if 0 in shape:
            return torch.empty(shape, dtype=self.dtype)
        return (torch.rand(shape, generator=generator).argsort() // self.size).int()


class Blocks(T):
    """Random GGUF blocks. Every float16 in them is finite."""

    def values(self, dtype, rows, generator):
        blocks = super().values(U8, rows, generator)
        odd = blocks[..., 1::2]
        odd &= 0xBF | (odd & 0x10 ^ 0x10) << 2
        return blocks


def _words(*shape):
    return T(*shape, dtype=torch.int32)


def awq(n, k, group=128, bits=4, stack=()):
    words, groups = n * bits // 32, -(-k // group)
    return dict(
        format="awq",
        scales=Scales(*stack, groups, n),
        qweight=_words(*stack, k, words),
        qzeros=_words(*stack, groups, words),
    )


def gptq(n, k, group=128, bits=4, stack=(), reordered=False):
    sample = awq(n, k, group, bits, stack)
    sample |= dict(format="gptq", qweight=_words(*stack, k * bits // 32, n))
    return sample | (dict(g_idx=Groups(*stack, k, size=group)) if reordered else {})


def compressed_tensors(n, k, group=128, bits=4, stack=(), has_zeros=True):
    zeros = _words(*stack, -(-n * bits // 32), k // group)
    return dict(
        format="compressed-tensors",
        weight_packed=_words(*stack, n, -(-k * bits // 32)),
        weight_scale=Scales(*stack, n, k // group),
        weight_shape=(n, k),
    ) | (dict(weight_zero_point=zeros) if has_zeros else {})


def fp8(n, k, scales=None, stack=()):
    weight = dict(format="fp8", weight=T(*stack, n, k, dtype=F8))
    if scales is not None:
        return weight | dict(weight_scale=Scales(*stack, *scales))
    return weight | dict(weight_scale_inv=Scales(*stack, -(-n // 128), -(-k // 128)))


def mxfp4(n, k, stack=()):
    return dict(
        format="mxfp4",
        blocks=T(*stack, n, k // 32, 16, dtype=U8),
        scales=T(*stack, n, k // 32, dtype=U8, between=(118, 124)),
    )


def nvfp4(n, k, stack=()):
    return dict(
        format="nvfp4",
        weight=T(*stack, n, k // 2, dtype=U8),
        weight_scale=T(*stack, n, k // 16, dtype=F8, between=(0, 8)),
        weight_scale_2=Scales(*stack),
    )


def gguf(format, n, k, stack=()):
    values, size = GGUF_BLOCKS[format]
    return dict(format=format, blocks=Blocks(*stack, n, k // values * size, dtype=U8))


def _split(words, bits, dim=-1):
    """The lowest bits come first."""
    shifts = range(0, 8 * words.itemsize, bits)
    parts = [words.long() >> shift & 2**bits - 1 for shift in shifts]
    return torch.stack(parts, dim).flatten(dim - 1, dim)


def _grouped(codes, zeros, scales, groups=None, size=None):
    """All are [..., N, K or groups]."""
    k, count = codes.shape[-1], max(scales.shape[-1], 1)
    size = size or (k // count if k % count == 0 else 2 ** (k // count).bit_length())
    groups = torch.arange(k) // max(size, 1) if groups is None else groups[..., None, :]
    zeros, scales = (
        x.expand(*codes.shape[:-1], -1).gather(-1, groups.long().expand_as(codes))
        for x in (zeros + torch.zeros_like(scales), scales)
    )
    return (codes - zeros.float()) * scales.float()


def _scales(scales, codes):
    """Gives the scales of a tensor or of its rows the codes' rank."""
    return scales.float().view(*scales.shape, *[1] * (codes.dim() - scales.dim()))


def _awq(qweight, qzeros, scales, **_):
    n = scales.shape[-1]
    bits = 4 if -(-n // 8) == qweight.shape[-1] else 8
    order = [0, 4, 1, 5, 2, 6, 3, 7] if bits == 4 else [0, 2, 1, 3]
    codes, zeros = (
        torch.stack([x >> bits * i & 2**bits - 1 for i in order], -1)
        .flatten(-2)[..., :n]
        .mT
        for x in (qweight, qzeros)
    )
    return _grouped(codes, zeros, scales.float().mT)


def _gptq(format, qweight, scales, qzeros=None, g_idx=None, bits=None, **_):
    n = qweight.shape[-1]
    if g_idx is not None:
        bits = 4 if -(-g_idx.shape[-1] // 8) == qweight.shape[-2] else 8
    elif qzeros is not None:
        bits = bits or (4 if -(-n // 8) == qzeros.shape[-1] else 8)
    bits = bits or 4
    codes, zeros = _split(qweight, bits, -2).mT, 2 ** (bits - 1)
    if qzeros is not None:
        zeros = (_split(qzeros, bits)[..., :n].mT + (format == "gptq")) % 2**bits
    k = codes.shape[-1] if g_idx is None else g_idx.shape[-1]
    return _grouped(codes[..., :k], zeros, scales.float().mT, g_idx)


def _compressed_tensors(weight_scale, weight=None, weight_shape=(), **others):
    bits, zeros = 8, others.get("weight_zero_point")
    if weight is None:
        words = others["weight_packed"]
        k = weight_shape[-1] if weight_shape else words.shape[-1] * 8
        bits = 4 if -(-k // 8) == words.shape[-1] else 8
        weight = _split(words, bits)[..., :k] - 2 ** (bits - 1)
    if zeros is not None and zeros.dtype == torch.int32:
        zeros = _split(zeros, bits, -2)[..., : weight.shape[-2], :] - 2 ** (bits - 1)
    zeros = 0 if zeros is None else _scales(zeros, weight)
    scales, groups = _scales(weight_scale, weight), others.get("weight_g_idx")
    return _grouped(weight, zeros, scales, groups)


def _fp8(weight, weight_scale=None, weight_scale_inv=None, **_):
    scales = _scales(weight_scale_inv if weight_scale is None else weight_scale, weight)
    for dim in (-2, -1):
        if scales.shape[dim] not in (1, weight.shape[dim]):
            scales = scales.repeat_interleave(128, dim).narrow(
                dim, 0, weight.shape[dim]
            )
    return weight.float() * scales


def _mxfp4(blocks=None, scales=None, weight_packed=None, weight_scale=None, **_):
    if blocks is not None:
        weight_packed, weight_scale = blocks.flatten(-2), scales
    factors = weight_scale.view(torch.float8_e8m0fnu).float()
    return E2M1[_split(weight_packed, 4)] * factors.repeat_interleave(32, -1)


def _nvfp4(weight_scale, weight=None, weight_scale_2=None, **others):
    if weight is None:
        weight = others["weight_packed"]
        weight_scale_2 = 1 / others["weight_global_scale"].float()
    scales = weight_scale.float() * _scales(weight_scale_2, weight)
    return E2M1[_split(weight, 4)] * scales.repeat_interleave(16, -1)


def _gguf(format, blocks, **_):
    import gguf

    values, size = GGUF_BLOCKS[format]
    if not blocks.numel():
        return torch.zeros(*blocks.shape[:-1], blocks.shape[-1] // size * values)
    kind = gguf.GGMLQuantizationType[format.upper()]
    return torch.from_numpy(gguf.dequantize(blocks.contiguous().numpy(), kind))


def weights_of(format, **tensors):
    """Returns a checkpoint's [..., N, K] in float32."""
    decoders = {"awq": _awq, "gptq": _gptq, "gptq_v2": _gptq, "fp8": _fp8}
    decoders |= {"compressed-tensors": _compressed_tensors}
    decoders |= {"mxfp4": _mxfp4, "nvfp4": _nvfp4}
    return decoders.get(format, _gguf)(format=format, **tensors)
