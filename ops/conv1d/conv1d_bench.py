import torch

from infini import ops
from infini.ops.bench import Case, Family, allocating, convolutions
from infini.ops.bench.models import WHISPER_CONV1, WHISPER_CONV2

FAMILY = Family.CONVOLUTION
COMPILES = False
SLACK = convolutions.SLACK


def cases(device: str) -> list[Case]:
    layers = [(WHISPER_CONV1, 1)]
    if device != "cpu":
        layers += [(WHISPER_CONV2, 1), (WHISPER_CONV2, 16)]
    return [convolutions.case(*layer) for layer in layers]


reference = convolutions.without_tf32(torch.conv1d)
CONTENDERS = {"infiniops": allocating(ops.conv1d), "torch": allocating(reference)}
