import torch

from ops.kernels.norm.norm_testing import refused_epsilons, rms_norm
from tests.harness import N, OperatorTest, Refused, T


def sample(*shape, **others):
    return dict(x=T(*shape), weight=T(shape[-1]), z=T(*shape)) | others


def gated_norm(
    add,
    multiply,
    x,
    weight=None,
    bias=None,
    z=None,
    eps=1e-6,
    group_size=None,
    norm_before_gate=True,
    activation="silu",
):
    function = torch.sigmoid if activation == "sigmoid" else torch.nn.functional.silu
    gate = 1 if z is None else function(z)
    y = x if norm_before_gate else multiply(x, gate)
    if group_size:
        y = y.unflatten(-1, [x.shape[-1] // group_size, group_size])
    y = rms_norm(y, None, eps).reshape(x.shape)
    y = y if weight is None else y * weight
    y = y if bias is None else add(y, bias)
    return y * gate if norm_before_gate else y


class TestRmsNormGated(OperatorTest):
    @staticmethod
    def reference(**arguments):
        return gated_norm(torch.add, torch.mul, **arguments)

    @staticmethod
    def magnitude(**arguments):
        def multiply(a, b):
            """A subnormal product has the error of the least normal one."""
            product = (a * b).abs()
            return product.clamp(min=torch.finfo(a.dtype).tiny * (product > 0).to(a))

        return gated_norm(lambda a, b: a.abs() + b.abs(), multiply, **arguments).abs()

    samples = (
        sample(N, 4096, group_size=512, norm_before_gate=False),  # Mamba-2.
        sample(N, 4, 128),  # Qwen3-Next.
        sample(N, 231, group_size=77, bias=T(231), eps=0.5, activation="sigmoid"),
        sample(N, 77, bias=T(77), norm_before_gate=False, activation="swish"),
        sample(N, 1536, z=None, group_size=96, norm_before_gate=False),
        sample(N, 7, weight=None, group_size=1),
        sample(N, 200, weight=T(200, dtype=torch.float32), bias=T(200)),
        sample(N, 8192, group_size=1024, bias=T(8192), activation="sigmoid"),
        sample(N, 4096, group_size=2048),
        sample(N, 5120, norm_before_gate=False),
        sample(20480, bias=T(20480)),
        sample(20480, norm_before_gate=False),
        sample(24001, norm_before_gate=False),
        sample(N, 0),
    )
    refused = (
        *refused_epsilons("eps", x=T(8)),
        Refused(ValueError, "`x` must have rank 1 or more", x=T()),
        Refused(ValueError, "`weight` must have shape (8,)", x=T(2, 8), weight=T(4)),
        Refused(ValueError, "`bias` must have shape (8,)", x=T(2, 8), bias=T(4)),
        Refused(ValueError, "`z` must have shape (2, 8)", x=T(2, 8), z=T(8)),
        Refused(
            TypeError, "`z` must have dtype float32", x=T(8), z=T(8, dtype=torch.half)
        ),
        Refused(ValueError, "size of `x`, 8; got 3", x=T(8), group_size=3),
        Refused(ValueError, "`group_size` must be positive", x=T(8), group_size=0),
        Refused(ValueError, "`activation` must be one of", x=T(8), activation="gelu"),
    )
