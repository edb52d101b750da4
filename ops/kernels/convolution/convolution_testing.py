"""What the tests of the convolutions share."""

import pytest
import torch

from ops.kernels.gemm.gemm_testing import Exact, SumsOfProducts
from tests.harness import N, Refused, T, native_only


def sample(input, weight, bias=True, values=Exact, **options):
    filters = (
        weight[1] * options.get("groups", 1) if options.get("transposed") else weight[0]
    )
    tensors = dict(input=values(*input), weight=values(*weight))
    return tensors | (dict(bias=values(filters)) if bias else {}) | options


def refusals(dims):
    def refused(error, message, **change):
        given = sample((N, 4, *[6] * dims), (6, 4, *[3] * dims))
        return Refused(error, message, **given | change)

    return (
        refused(ValueError, "`weight` must have rank", weight=T(6, 4)),
        refused(ValueError, "`input` must have 8 channels", groups=2),
        refused(ValueError, "`groups` must divide the first size", groups=4),
        refused(ValueError, "`groups` must divide the first size", groups=0),
        refused(ValueError, "`bias` must have shape (6,)", bias=T(4)),
        refused(TypeError, "`bias` must have dtype", bias=T(6, dtype=torch.float16)),
        refused(ValueError, "`stride` must be from 1 to", stride=0),
        refused(ValueError, "`padding` must be from 0 to", padding=-1),
        refused(ValueError, "`dilation` must have one entry, or", dilation=(1,) * 4),
        refused(TypeError, "`stride` must be an integer or a list", stride=1.5),
        refused(ValueError, "must give 1 to 2^29 outputs", dilation=3),
        refused(ValueError, "the latter at least 1", weight=T(6, 4, *[0] * dims)),
    )


def named_padding_refusals(dims):
    given = sample((N, 1, *[6] * dims), (1, 1, *[3] * dims))
    return (
        Refused(ValueError, '"valid", "same"; got "full"', **given, padding="full"),
        Refused(ValueError, "`stride` must be 1", **given, padding="same", stride=2),
    )


def _of_nothing(input, weight, bias, stride, padding, dilation, others):
    """Returns the bias at every position: torch refuses most empty inputs."""
    dims, transposed = weight.dim() - 2, others.get("transposed")
    sizes, taps = torch.tensor(input.shape[-dims:]), torch.tensor(weight.shape[2:])
    stride, reach = torch.tensor(stride), (taps - 1) * torch.tensor(dilation)
    named = dict(valid=0, same=reach)
    padded = named[padding] if type(padding) is str else 2 * torch.tensor(padding)
    if transposed:
        extra = torch.tensor(others.get("output_padding", 0))
        sizes = (sizes - 1) * stride + reach + 1 - padded + extra
    else:
        sizes = (sizes + padded - reach - 1) // stride + 1
    filters = weight.shape[1] * others.get("groups", 1) if transposed else len(weight)
    out = input.new_zeros(*input.shape[: -dims - 1], filters, *sizes.tolist())
    return out if bias is None else out + bias.view(-1, *[1] * dims)


class ConvolutionTests(SumsOfProducts):
    """Comes before `OperatorTest` among the bases of a record, which also has:

    large: Samples of inexact values, with the sizes of real models.
    """

    any_rank = False
    is_fused_in_torch = True

    @staticmethod
    def reference(input, weight, bias=None, stride=1, padding=0, dilation=1, **others):
        if input.numel() == 0:
            return _of_nothing(input, weight, bias, stride, padding, dilation, others)
        dims, groups = weight.dim() - 2, others.get("groups", 1)
        functions = torch.nn.functional
        # The faster kernels skip the padding, which shows with infinite weights.
        with (
            torch.backends.mkldnn.flags(False, allow_tf32=None),
            torch.backends.nnpack.flags(),
        ):
            if not others.get("transposed"):
                convolve = getattr(functions, f"conv{dims}d")
                return convolve(input, weight, bias, stride, padding, dilation, groups)
            extra = others.get("output_padding", 0)
            convolve = getattr(functions, f"conv_transpose{dims}d")
            return convolve(
                input, weight, bias, stride, padding, extra, groups, dilation
            )

    @pytest.mark.parametrize("layout", ["contiguous", "column_major", "reversed"])
    @native_only
    def test_many_positions(self, gpu_op, layout):
        """float32 then has a kernel of its own."""
        for given in (s for s in self.samples if s["input"].batched):
            one = gpu_op.values(given, rows=1)
            each = min(one["input"][0, 0].numel(), gpu_op.run(one)[0, 0].numel())
            values = gpu_op.values(given, rows=40_000 // each)
            layouts = dict.fromkeys(["input", "weight", "out"], layout)
            gpu_op.check(values, gpu_op.run_guarded(values, layouts=layouts))

    def test_real_sizes(self, op, float_dtype):
        for given in self.large:
            values = op.values(given, float_dtype)
            op.check(values, op.run_guarded(values))
