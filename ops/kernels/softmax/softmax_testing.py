"""What the tests of the softmaxes share."""

import torch


def softmax(input, dim):
    """Unlike torch's on the CPU, its sum is accurate in long float32 rows."""
    if input.numel() == 0:
        return input
    powers = torch.exp(input - input.amax(dim, keepdim=True))
    return powers / powers.sum(dim, keepdim=True)


def magnitude(probabilities):
    """One rounding of `x - max` changes a small probability by its logarithm."""
    return probabilities + torch.special.entr(probabilities) / 4
