import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Measure,
    Random,
    allocating,
    in_place,
    odd,
)

IN_PLACE = True
_HEAD = 128
_POSITIONS = 8192


def _cache(device: str, dtype: torch.dtype) -> torch.Tensor:
    angles = 7 * torch.rand(_POSITIONS, _HEAD // 2, device=device)
    return torch.cat([angles.cos(), angles.sin()], dim=1)


def cases(device: str) -> list[Case]:
    def case(tokens: int, is_neox: bool) -> Case:
        def positions(device: str, dtype: torch.dtype) -> torch.Tensor:
            return torch.arange(tokens, device=device) % _POSITIONS

        heads = [Random(tokens, 32 * _HEAD), Random(tokens, 8 * _HEAD)]
        label = f"{tokens} x (32 + 8) x {_HEAD}{'' if is_neox else ', neighbours'}"
        return Case(
            label,
            [positions, *heads, _cache, _HEAD, is_neox],
            Measure.THROUGHPUT if tokens > 100 else Measure.LATENCY,
        )

    many = 512 if device == "cpu" else 32768
    return [case(1, True), case(many, True), case(many, False), *odd(case(45, True))]


def bytes_moved(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    *attributes: object,
) -> int:
    return 2 * (query.nbytes + key.nbytes) + cache[: len(positions)].nbytes


def reference(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    head: int,
    is_neox: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    cos, sin = cache[positions].unsqueeze(1).chunk(2, dim=-1)
    dim = -2 if is_neox else -1
    for tensor in (query, key):
        pairs = tensor.unflatten(
            1, [-1, 2, head // 2] if is_neox else [-1, head // 2, 2]
        )
        x, y = pairs.unbind(dim)
        pairs.copy_(torch.stack([x * cos - y * sin, y * cos + x * sin], dim))
    return query, key


def _flashinfer(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    head: int,
    is_neox: bool,
) -> Call:
    from flashinfer.rope import apply_rope_with_cos_sin_cache_inplace as rotate

    return in_place(rotate, 1, 2)(positions, query, key, head, cache, is_neox)


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.rotary_embedding, 1, 2),
    "torch": allocating(reference),
    "flashinfer": _flashinfer,
}
