import torch

from ops.kernels.gemm.gemm_testing import Exact
from ops.kernels.lora.lora_testing import Adapters, LoraTests, products
from tests.harness import Given, N, OperatorTest, Refused, T


def sample(rank, columns, adapters, kind=Exact, dtype=torch.float32, **others):
    """The second slice has a quarter of the columns."""
    widths = [columns, columns // 4]
    return (
        dict(
            output_tensor=kind(N, sum(widths)),
            inputs=kind(len(widths), N, rank, dtype=dtype),
            lora_b_weights=[kind(adapters, width, rank) for width in widths],
            token_lora_mapping=Adapters(adapters),
            add_inputs=True,
        )
        | others
    )


class TestLoraExpand(LoraTests, OperatorTest):
    @staticmethod
    def reference(
        inputs,
        lora_b_weights,
        token_lora_mapping,
        output_tensor,
        offset_start=0,
        add_inputs=False,
        out_dtype=None,
    ):
        slices = zip(inputs, lora_b_weights, strict=True)
        y = torch.cat([products(*pair, token_lora_mapping) for pair in slices], dim=1)
        columns = output_tensor.narrow(1, offset_start, y.shape[1])
        real = token_lora_mapping >= 0
        columns[real] = (columns + y if add_inputs else y)[real]
        return output_tensor

    sample = staticmethod(sample)
    samples = (
        sample(16, 1280, 4),
        sample(5, 21, 3, dtype=None, add_inputs=False),
        sample(8, 40, 2, offset_start=3, output_tensor=T(N, 60, dtype=torch.float32)),
        sample(8, 4, 2, lora_b_weights=[Exact(2, 1, 3, 8), Exact(2, 1, 2, 8)]),
        sample(130, 3, 7, token_lora_mapping=Adapters(7, torch.int32)),
        sample(
            8,
            32,
            2,
            inputs=Exact(5, N, 8),
            lora_b_weights=[Exact(2, 8, 8)] * 5,
            add_inputs=False,
        ),
        sample(8, 4, 0),
        sample(0, 4, 2, add_inputs=False),
        sample(8, 0, 2),
    )
    long_sums = (sample(64, 1312, 2),)
    refused = (
        *(
            Refused(ValueError, message, **sample(8, 4, 3) | change)
            for message, change in [
                ("`inputs` must have rank 3", dict(inputs=T(N, 8))),
                ("`output_tensor` must have rank 2", dict(output_tensor=T(5))),
                ("must hold a tensor", dict(lora_b_weights=[])),
                ("must have shapes (adapters, N, 7)", dict(inputs=T(2, N, 7))),
                ("3 adapters in each", dict(lora_b_weights=[T(3, 4, 8), T(2, 1, 8)])),
                ("`inputs` must have shape (2, 5, 8)", dict(inputs=T(3, N, 8))),
                ("must have shape (5,)", dict(token_lora_mapping=Given([0]))),
                ("`offset_start` must be from 0 to 5", dict(offset_start=-1)),
                ("room for a slice of 1 from column 5", dict(offset_start=1)),
            ]
        ),
        Refused(
            TypeError,
            "`lora_b_weights` must have dtype float32",
            **sample(8, 4, 3)
            | dict(lora_b_weights=[T(3, 4, 8), T(3, 1, 8, dtype=torch.float16)]),
        ),
    )
