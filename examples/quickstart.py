"""Runs three operators on NumPy arrays, and checks them against plain NumPy."""

import numpy as np
import numpy.typing as npt

from infini import ops


def check(name: str, result: npt.NDArray[np.float32], expected: npt.ArrayLike) -> None:
    np.testing.assert_allclose(result, np.asarray(expected), rtol=1e-5, atol=1e-6)
    print(f"{name:13} {result.shape} matches NumPy")


def main() -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((4, 4096), np.float32)
    weight = random.standard_normal(4096, np.float32)
    print(
        f"InfiniOps {ops.__version__}: {ops.get_num_threads()} threads, {ops.simd_target()}"
    )

    # An operator writes the output that it is given...
    out = np.empty_like(x)
    ops.add(x, weight, out)
    check("add", out, x + weight)

    # ...or allocates one of its input's kind.
    rms = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5)
    check("rms_norm", ops.rms_norm(x, weight, 1e-5), x / rms * weight)
    gate, up = np.split(x, 2, axis=-1)
    check("silu_and_mul", ops.silu_and_mul(x), gate / (1 + np.exp(-gate)) * up)

    try:
        ops.rms_norm(x, weight[:100])
    except ValueError as error:
        print(f"Bad input is refused: {error}")


if __name__ == "__main__":
    main()
