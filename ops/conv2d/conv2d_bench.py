import functools

import torch

from infini import ops
from infini.ops.bench import Case, allocating, convolutions, into, odd
from infini.ops.bench.convolutions import in_full, layer

COMPILES = False


def cases(device: str) -> list[Case]:
    n = 4 if device == "cpu" else 32
    return [
        layer("ViT patches", (n, 3, 224, 224), (768, 3, 16, 16), 16, 0),
        *(
            layer(f"ResNet 3 x 3, {c} channels", (n, c, side, side), (c, c, 3, 3), 1, 1)
            for c, side in [(64, 56), (256, 14)]
        ),
        *odd(layer("3 x 3, stride 2", (n - 1, 40, 71, 71), (100, 40, 3, 3), 2, 1)),
    ]


reference = in_full(torch.conv2d)
is_right = functools.partial(convolutions.is_right, torch.conv2d)
CONTENDERS = {"infiniops": into(ops.conv2d), "torch": allocating(reference)}
