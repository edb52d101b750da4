"""What the benchmarks of the operators that quantize their results share."""

import torch

FLOAT8 = torch.float8_e4m3fn
_LARGEST = 448


def quantized(
    x: torch.Tensor, group_size: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    groups = x.unflatten(-1, (-1, group_size or x.shape[-1]))
    scale = groups.abs().amax(-1, keepdim=True).float() / _LARGEST
    return (groups / scale).to(FLOAT8).flatten(-2), scale.squeeze(-1)


def dequantizes_to(out: torch.Tensor, scale: torch.Tensor, exact: torch.Tensor) -> bool:
    """Allows half a step of float8, and a peer's roundings to bfloat16 before it."""
    slack = 2 * torch.finfo(torch.bfloat16).eps
    values, groups = (
        x.float().unflatten(-1, (scale.shape[-1], -1)) for x in (out, exact)
    )
    info = torch.finfo(FLOAT8)
    return torch.allclose(
        scale * _LARGEST, groups.abs().amax(-1), rtol=slack
    ) and torch.allclose(
        values,
        groups / scale[..., None],
        rtol=info.eps / 2 + slack,
        atol=info.eps * info.tiny,
    )
