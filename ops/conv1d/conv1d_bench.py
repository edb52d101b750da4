import functools

import torch

from infini import ops
from infini.ops.bench import Case, allocating, convolutions, into, odd
from infini.ops.bench.convolutions import in_full, layer

COMPILES = False


def cases(device: str) -> list[Case]:
    width, batches = (384, [1]) if device == "cpu" else (1280, [1, 16])
    whisper = [
        layer(
            f"Whisper, {channels} to {width}",
            (n, channels, 3000),
            (width, channels, 3),
            stride,
            1,
        )
        for channels, stride in [(80, 1), (width, 2)]
        for n in batches
    ]
    return [*whisper, *odd(layer("7 taps", (3, 100, 777), (150, 100, 7), 1, 3))]


reference = in_full(torch.conv1d)
is_right = functools.partial(convolutions.is_right, torch.conv1d)
CONTENDERS = {"infiniops": into(ops.conv1d), "torch": allocating(reference)}
