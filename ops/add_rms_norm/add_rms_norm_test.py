from ops.kernels.norm.norm_testing import refused_epsilons, rms_norm
from tests.harness import N, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.rowwise import MANY, RowwiseTest


def sample(*shape, **others):
    return dict(input=T(*shape), residual=T(*shape), weight=T(shape[-1])) | others


class TestAddRmsNorm(RowwiseTest):
    @staticmethod
    def reference(input, residual, weight, eps=None, *, rounded):
        total = rounded(input + residual)
        return rms_norm(total, weight, 1e-6 if eps is None else eps), total

    @staticmethod
    def of_width(width):
        return [sample(N, width)]

    samples = (
        sample(N, 4096),
        sample(N, 7, eps=None),
        sample(2, 3, 1153, eps=0.5),
        sample(3, 0),
    )
    refused = (
        *refused_epsilons("eps", **sample(2, 8)),
        Refused(
            ValueError,
            "`residual` must have shape (2, 8)",
            **sample(2, 8, residual=T(8)),
        ),
    )

    def test_both_outputs_in_place_either_way(self, op, float_dtype):
        for case in [*op.samples, sample(MANY, 77)]:
            values = op.values(case, float_dtype)
            for out, residual_out in [("input", "residual"), ("residual", "input")]:
                arguments = op.on_device(values)
                arguments |= dict(
                    out=arguments[out], residual_out=arguments[residual_out]
                )
                assert_same_bits(op.invoke(arguments), op.results(values))
