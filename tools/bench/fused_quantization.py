"""What the benchmarks of the operators that quantize their results share."""

import torch

FLOAT8 = torch.float8_e4m3fn
_LARGEST = 448

Quantized = tuple[torch.Tensor, torch.Tensor]  # The values, and their scales.


def static_scale(device: str, _: torch.dtype) -> torch.Tensor:
    return torch.tensor([0.07], device=device)


def quantized(
    x: torch.Tensor, scale: torch.Tensor | None, group_size: int | None
) -> Quantized:
    if scale is not None:
        return (x.float() / scale).clamp(-_LARGEST, _LARGEST).to(FLOAT8), scale
    groups = x.unflatten(-1, (-1, group_size or x.shape[-1]))
    scale = groups.abs().amax(-1, keepdim=True).float() / _LARGEST
    return (groups / scale).to(FLOAT8).flatten(-2), scale.squeeze(-1)


def dequantizes_to(
    results: Quantized, exact: torch.Tensor, given: torch.Tensor | None
) -> bool:
    """Allows half a step of float8, and a peer's roundings to bfloat16 before it."""
    slack = 2 * torch.finfo(torch.bfloat16).eps
    out, scale = results
    values, groups = (
        x.float().unflatten(-1, (scale.shape[-1], -1)) for x in (out, exact)
    )
    expected = groups.abs().amax(-1) / _LARGEST if given is None else given
    info = torch.finfo(FLOAT8)
    return torch.allclose(scale, expected, rtol=slack) and torch.allclose(
        values,
        (groups / scale[..., None]).clamp(-_LARGEST, _LARGEST),
        rtol=info.eps / 2 + slack,
        atol=info.eps * info.tiny,
    )
