"""Packed weights in plain torch, as layout.h and packed_weight.h describe them."""

import dataclasses

import torch

from tests.harness import N, T
from tests.harness.compare import assert_rounds_from

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
F8, F16, F32 = torch.float8_e4m3fn, torch.float16, torch.float32
E8M0, I8, U8 = torch.float8_e8m0fnu, torch.int8, torch.uint8


@dataclasses.dataclass
class Layout:
    codes: str
    bits: int
    depth: int
    group: int
    fields: dict  # The dtype of each factor, in their order.

    def count(self, field):
        return self.depth // self.group if field.startswith("group") else 1

    @property
    def row_bytes(self):
        sizes = [dtype.itemsize * self.count(k) for k, dtype in self.fields.items()]
        return self.depth * self.bits // 8 + sum(sizes)

    def views(self, tiles):
        """Returns the words and the fields of [tiles, bytes], as [tiles, count, 16]."""
        start = 2 * self.depth * self.bits
        views = {"words": tiles[:, :start].view(torch.int32)}
        for name, dtype in self.fields.items():
            end = start + 16 * dtype.itemsize * self.count(name)
            views[name], start = tiles[:, start:end].view(dtype), end
        return {name: view.unflatten(1, [-1, 16]) for name, view in views.items()}

    def numbers(self, words):
        if self.codes == "float32":
            return words.view(F32)
        words = words.unflatten(1, [-1, self.bits])
        column = torch.arange(32)
        step, lane, half = column // 8, column // 2 % 4, column % 2 * 16

        def bits(word, shift, mask):
            return words[:, :, word] >> (shift + half)[:, None].int() & mask

        if self.bits == 8:
            codes = bits(step // 2 * 4 + lane, step % 2 * 8, 255)
        else:
            codes = bits(lane, 4 * step, 15) + sum(
                bits([bit] * 32, 4 * lane + step, 1) << bit
                for bit in range(4, self.bits)
            )
        if self.codes == "e4m3":
            return codes.to(U8).view(F8).float()
        if self.codes == "e2m1":
            return E2M1[codes]
        return codes - (2.0 ** (self.bits - 1) if self.codes == "centred" else 0.0)

    def weights(self, tiles):
        views = self.views(tiles)
        numbers = self.numbers(views.pop("words")).reshape(
            len(tiles), -1, self.group, 16
        )
        get = {name: view.float()[:, :, None] for name, view in views.items()}.get
        scales = get("scale", 1) * get("group_scale", 1)
        minimums = get("minimum", 0) * get("group_minimum", 0)
        return (numbers - get("zero", 0)) * scales - minimums


_ZEROS = dict(scale=F32, zero=U8)
_MINIMUMS = dict(scale=F16, minimum=F16, group_scale=I8, group_minimum=U8)
LAYOUTS = {
    "int4": Layout("integer", 4, 128, 128, _ZEROS),
    "int4_32": Layout("integer", 4, 32, 32, _ZEROS),
    "int8": Layout("integer", 8, 128, 128, _ZEROS),
    "int8_32": Layout("integer", 8, 32, 32, _ZEROS),
    "fp8": Layout("e4m3", 8, 128, 128, dict(scale=F32)),
    "fp8_32": Layout("e4m3", 8, 32, 32, dict(scale=F32)),
    "mxfp4": Layout("e2m1", 4, 32, 32, dict(group_scale=E8M0)),
    "nvfp4": Layout("e2m1", 4, 64, 16, dict(scale=F32, group_scale=F8)),
    **{f"q{b}_0": Layout("centred", b, 32, 32, dict(scale=F16)) for b in (4, 5, 8)},
    **{f"q{b}_k": Layout("integer", b, 256, 32, _MINIMUMS) for b in (4, 5)},
    "q6_k": Layout("centred", 6, 256, 16, dict(scale=F16, group_scale=I8)),
    "plain": Layout("float32", 32, 1, 1, {}),
}
_BY_BYTES = {layout.row_bytes: layout for layout in LAYOUTS.values()}


def _parts(packed):
    """Returns a stack's layout, its rows, and views of its tiles and its order."""
    count, tiles, rows, row_bytes = packed.shape[1:]
    layout = _BY_BYTES[row_bytes]
    n, k = count * 16 if rows == 16 else count - 32, tiles * layout.depth
    flat, size = packed.flatten(1), -(-n // 16) * tiles * 16 * row_bytes
    return (
        layout,
        n,
        flat[:, :size],
        flat[:, size : size + 4 * k] if rows == 1 else None,
    )


def _aligned(tensor, width):
    return tensor.flatten().clone().view(-1, width)


def unpacked(packed):
    """Returns the weights in float32."""
    if packed.dim() == 4:
        return unpacked(packed[None])[0]
    layout, n, tiles, order = _parts(packed.to(U8))
    experts, k = len(packed), packed.shape[2] * layout.depth
    if not tiles.numel():
        return torch.zeros(experts, n, k)
    weights = layout.weights(_aligned(tiles, 16 * layout.row_bytes))
    weights = weights.view(experts, -1, k, 16).mT.flatten(1, 2)[:, :n]
    if order is None:
        return weights
    places = _aligned(order, 4 * k).view(torch.int32).argsort()
    return weights.gather(2, places[:, None].expand_as(weights))


class Packed(T):
    """A packed weight of values under 2, all of which each half type holds exactly."""

    may_repeat = False

    def __init__(self, layout, *shape, reordered=False):
        *stack, n, k = shape
        found = LAYOUTS[layout]
        panels, rows = (n + 32, 1) if reordered or n % 16 else (n // 16, 16)
        super().__init__(
            *stack, panels, k // found.depth, rows, found.row_bytes, dtype=U8
        )

    def values(self, dtype, rows, generator):
        shape = [rows if size == N else size for size in self.shape]
        packed = torch.randint(256, shape, generator=generator, dtype=U8)
        is_valid = shape[-2] == 16 or (shape[-2] == 1 and shape[-4] >= 32)
        if not (is_valid and shape[-1] in _BY_BYTES and packed.numel()):
            return packed
        layout, _, stored, order = _parts(packed.view(-1, *shape[-4:]))
        if stored.numel():
            tiles = _aligned(stored, 16 * layout.row_bytes)
            self._tame(layout, layout.views(tiles), generator)
            stored.copy_(tiles.view_as(stored))
        if order is not None:
            noise = torch.rand(len(order), order.shape[1] // 4, generator=generator)
            order.copy_(noise.argsort().int().view(U8))
        return packed

    @staticmethod
    def _tame(layout, views, generator):
        def powers(view, least):
            return 2.0 ** torch.randint(
                least, least + 3, view.shape, generator=generator
            )

        words = views.pop("words")
        if layout.codes == "float32":
            words.view(F32).copy_((words % 16 - 8) / 8)
        if layout.codes == "e4m3":  # From 2^-3 to 30.
            words.copy_(words & ~0x60606060 | 0x20202020 << (words & 1))
            words &= ~((words & 0x40404040) >> 1)
        unit = -layout.bits - 1
        for name, view in views.items():
            if name == "zero":
                view &= 2**layout.bits - 1
            elif name == "group_minimum":
                view &= 63
            elif name == "group_scale":
                view.copy_(powers(view, 0 if "scale" in views else unit))
            elif "group_scale" in views:
                view.fill_(2.0**unit)
            else:
                view.copy_(powers(view, unit))


def quantization_error(op, input, weight):
    """Bounds what the CPU's quantization of `input` changes in `input @ weight.T`."""
    if op.device != "cpu" or op.implementation != 0 or not input.numel():
        return 0
    steps = input.abs().amax(-1, keepdim=True) * 2.0**-15
    is_exact = ((4 * input).frac() == 0) & (steps <= 2.0**-3)
    return steps.where(~is_exact, 0) @ weight.abs().T


def assert_within(result, exact, error):
    """Asserts that `result` is the rounding of a value that near `exact`.

    Where that is not finite, any value that is not finite will do.
    """
    is_free = ~exact.isfinite() & ~result.isfinite()
    magnitude = (error + 2.0**-126) / (8 * torch.finfo(F32).eps)
    assert_rounds_from(result.where(~is_free, 0), exact.where(~is_free, 0), magnitude)
