import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    in_place,
    paged_cache,
    scaled_latents,
    vllm,
)
from infini.ops.bench.case import each_batch, sizes_of
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL, Model

FAMILY = Family.KV_CACHE
IN_PLACE = True
_PAGE = 64


def _case(model: Model, tokens: int, kind: str) -> Case:
    def cache(device: str, dtype: torch.dtype) -> torch.Tensor:
        width = model.kv_lora_rank + model.rope_dim
        return torch.zeros(
            paged_cache.pages_for(tokens, _PAGE),
            _PAGE,
            scaled_latents.BYTES if kind == "fp8_ds_mla" else width,
            device=device,
            dtype=dtype if kind == "auto" else torch.uint8,
        )

    return Case(
        f"{model.name}, {tokens} x {model.kv_lora_rank + model.rope_dim}"
        + ("" if kind == "auto" else f", {kind}"),
        [
            Random(tokens, model.kv_lora_rank),
            Random(tokens, model.rope_dim),
            paged_cache.slot_mapping(tokens, _PAGE),
            lambda device, _: torch.tensor(0.3, device=device),
            kind,
            cache,
        ],
        takes_float32=kind != "fp8_ds_mla",
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    return [
        _case(*batch, kind)
        for kind in ("auto", "fp8", "fp8_ds_mla")
        for batch in each_batch(device, {DEEPSEEK_V3: [32, PREFILL]})
    ]


def bytes_moved(kv_c: torch.Tensor, k_pe: torch.Tensor, *others: torch.Tensor) -> int:
    return kv_c.nbytes + k_pe.nbytes + len(kv_c) * others[-1][0, 0].nbytes


def reference(
    kv_c: torch.Tensor,
    k_pe: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor,
    kind: str,
    cache: torch.Tensor,
) -> tuple[torch.Tensor]:
    rows = torch.cat([kv_c, k_pe], 1)
    if kind == "fp8_ds_mla":
        rows = scaled_latents.quantized(rows)
    elif kind == "fp8":
        scaled = (rows.float() / scale).clamp(-448, 448)
        rows = scaled.to(torch.float8_e4m3fn).view(torch.uint8)
    cache.flatten(0, 1)[slots] = rows
    return (cache,)


def is_right(
    result: tuple[torch.Tensor],
    kv_c: torch.Tensor,
    k_pe: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor,
    kind: str,
    _: torch.Tensor,
) -> bool:
    """Peers may round a quotient another way, so the slots are read back."""
    rows, tokens = result[0].flatten(0, 1)[slots], torch.cat([kv_c, k_pe], 1).float()
    if kind == "auto":
        return torch.equal(rows.float(), tokens)
    if kind == "fp8":
        rows = rows.view(torch.float8_e4m3fn).float() * scale
    else:
        rows = scaled_latents.dequantized(rows)
    half_a_step = torch.finfo(torch.float8_e4m3fn).eps / 2
    return bool(((rows - tokens).norm(dim=1) <= half_a_step * tokens.norm(dim=1)).all())


def _vllm(
    kv_c: torch.Tensor,
    k_pe: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor,
    kind: str,
    cache: torch.Tensor,
) -> Call:
    if kind == "fp8_ds_mla" and k_pe.dtype != torch.bfloat16:
        raise NotImplementedError("it does not convert the rotated part to bfloat16")
    write = vllm().concat_and_cache_mla
    return in_place(write, 2)(kv_c, k_pe, cache, slots, kind, scale)


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.concat_and_cache_mla, 5),
    "torch": allocating(reference),
    "vllm": _vllm,
}
