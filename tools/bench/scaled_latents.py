"""The slots of DeepSeek V3.2's float8 MLA cache, which vLLM calls "fp8_ds_mla"."""

import torch

_LATENT, _GROUP, _ROPE = 512, 128, 64
_PARTS = [_LATENT, 4 * _LATENT // _GROUP, 2 * _ROPE]  # In bytes.
BYTES = sum(_PARTS)


def quantized(tokens: torch.Tensor) -> torch.Tensor:
    """From `[..., 576]` to uint8 `[..., 656]`."""
    groups = tokens[..., :_LATENT].float().unflatten(-1, (-1, _GROUP))
    scales = (groups.abs().amax(-1, keepdim=True) / 448).clamp(min=2**-126)
    values = (groups / scales).clamp(-448, 448).to(torch.float8_e4m3fn)
    parts = values.flatten(-2), scales.flatten(-2), tokens[..., _LATENT:].bfloat16()
    return torch.cat([part.contiguous().view(torch.uint8) for part in parts], -1)


def dequantized(slots: torch.Tensor) -> torch.Tensor:
    """From uint8 `[..., 656]` to float32 `[..., 576]`."""
    values, scales, rope = (
        part.contiguous() for part in torch.split(slots, _PARTS, -1)
    )
    groups = values.view(torch.float8_e4m3fn).float().unflatten(-1, (-1, _GROUP))
    latent = (groups * scales.view(torch.float32)[..., None]).flatten(-2)
    return torch.cat([latent, rope.view(torch.bfloat16).float()], -1)
