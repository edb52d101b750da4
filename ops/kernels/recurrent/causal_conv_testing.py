"""The causal convolution in plain torch."""

import torch

from ops.kernels.recurrent.sequences_testing import batches, unless_false


def convolved(
    x, weight, bias, states, activation, *, as_magnitude, has_state=None, **packing
):
    """Returns the results for `x` of `[rows, C, tokens]`, and changes `states`."""
    history = weight.shape[1] - 1
    out = torch.zeros_like(x)
    for batch in batches(x.mT.shape, **packing):
        new = x.mT[batch.tokens].mT
        if not new.shape[2]:
            continue
        old = new.new_zeros(*new.shape[:2], history)
        if states is not None:
            old = states[batch.slots, :, batch.accepted : batch.accepted + history]
        inputs = torch.cat([unless_false(has_state, batch, old), new], 2)
        terms = inputs.unfold(2, history + 1, 1) * weight[:, None]
        offset = weight.new_zeros(()) if bias is None else bias[:, None]
        y = terms.sum(3) + offset
        if as_magnitude:
            # This bounds SiLU's slope. Below -88, float32 gives 0, in torch too.
            slope = (y.sigmoid() * (1 + y.abs())).clamp(1e-32, 1.1) if activation else 1
            y = (terms.abs().sum(3) + offset.abs()) * slope / 2
            y = y.clamp(min=1e-300)  # A sum of zeros may have either sign.
        elif activation:
            y = y / (1 + (-y).exp())
        out.mT[batch.tokens] = y.mT
        if states is not None:
            kept = (
                inputs[..., 1:]
                if packing.get("accepted") is not None
                else inputs[..., -history:]
            )
            states[batch.slots, :, : kept.shape[2]] = kept
    return out
