"""What the benchmarks of linear layers share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .case import Case, Family, sizes_of
from .models import Model

Layers = Mapping[tuple[Model, str], Sequence[int]]  # A projection's numbers of tokens.


def cases(
    layers: Layers,
    arguments: Callable[[int, int, int], Sequence[Any]],
    quantization: str = "",
) -> list[Case]:
    """Returns the cases of `arguments(M, K, N)`."""

    def case(model: Model, projection: str, m: int) -> Case:
        k, n = model.projection(projection)
        return Case(
            f"{model.name} {projection}, {m} x {k} x {n}, {quantization}".rstrip(", "),
            arguments(m, k, n),
            flops=2 * m * k * n,
            family=Family.QUANTIZED_GEMM if quantization else Family.GEMM,
            takes_float32=not quantization,
            sizes=sizes_of(m),
        )

    return [case(*layer, m) for layer in layers for m in layers[layer]]
