import torch

from infini import ops
from infini.ops.bench import Case, Family, allocating, convolutions
from infini.ops.bench.models import RESNET_CONV2, RESNET_CONV4, RESNET_STEM, VIT_PATCHES

FAMILY = Family.CONVOLUTION
COMPILES = False
SLACK = convolutions.SLACK


def cases(device: str) -> list[Case]:
    return [
        convolutions.case(layer, 4 if device == "cpu" else 32)
        for layer in (VIT_PATCHES, RESNET_STEM, RESNET_CONV2, RESNET_CONV4)
    ]


reference = convolutions.without_tf32(torch.conv2d)
CONTENDERS = {"infiniops": allocating(ops.conv2d), "torch": allocating(reference)}
