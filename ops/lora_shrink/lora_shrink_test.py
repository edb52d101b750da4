import torch

from ops.kernels.gemm.gemm_testing import Exact
from ops.kernels.lora.lora_testing import Adapters, LoraTests, products
from tests.harness import Given, N, OperatorTest, Refused, T, native_only


def sample(depth, rank, adapters, kind=Exact, slices=2, dtype=None, **others):
    return (
        dict(
            inputs=kind(N, depth),
            lora_a_weights=[kind(adapters, rank, depth)] * slices,
            token_lora_mapping=Adapters(adapters),
            output_tensor=T(slices, N, rank, dtype=dtype),
        )
        | others
    )


class TestLoraShrink(LoraTests, OperatorTest):
    @staticmethod
    def reference(inputs, lora_a_weights, token_lora_mapping, scaling=1.0, **output):
        slices = [products(inputs, a, token_lora_mapping) for a in lora_a_weights]
        return torch.stack(slices) * scaling

    sample = staticmethod(sample)
    uses_amx = True
    whole_batch = ("output_tensor",)
    batch_second = ("output_tensor",)
    samples = (
        sample(1024, 16, 4, scaling=0.5),
        sample(21, 5, 3, slices=3, dtype=torch.float32, scaling=-2.0),
        sample(96, 8, 2, slices=1, lora_a_weights=[Exact(2, 1, 8, 96)]),
        sample(3, 130, 7, token_lora_mapping=Adapters(7, torch.int32)),
        sample(16, 8, 2, slices=6),
        sample(8, 4, 0),
        sample(0, 4, 2),
        sample(8, 0, 2),
    )
    long_sums = (sample(2304, 16, 2),)
    refused = (
        *(
            Refused(ValueError, message, **sample(8, 4, 3) | change)
            for message, change in [
                ("`inputs` must have rank 2", dict(inputs=T(8))),
                ("must hold a tensor", dict(lora_a_weights=[])),
                ("must have shapes (adapters, N, 7)", dict(inputs=T(N, 7))),
                ("got (3, 2, 4, 8)", dict(lora_a_weights=[T(3, 2, 4, 8)] * 2)),
                ("3 adapters in each", dict(lora_a_weights=[T(3, 4, 8), T(2, 4, 8)])),
                ("4 rows in each", dict(lora_a_weights=[T(3, 4, 8), T(3, 2, 8)])),
                ("must have shape (5,)", dict(token_lora_mapping=Given([0]))),
                ("`scaling` must fit in float32", dict(scaling=1e39)),
                ("must have shape (2, 5, 4)", dict(output_tensor=T(N, 2, 4))),
            ]
        ),
        Refused(
            TypeError,
            "`lora_a_weights` must have dtype float16",
            **sample(8, 4, 3, inputs=T(N, 8, dtype=torch.float16)),
        ),
    )

    @native_only
    def test_a_long_batch_in_one_narrow_slice(self, gpu_op, float_dtype):
        values = gpu_op.values(sample(520, 8, 3, T, slices=1), float_dtype, rows=2100)
        gpu_op.check(values, gpu_op.run_guarded(values))
