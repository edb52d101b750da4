"""The gated delta rule and Mamba's scan in plain torch, and their samples."""

import torch

from ops.kernels.recurrent.sequences_testing import batches, slot_of, unless_false
from tests.harness import T

F = torch.nn.functional


def scanned(
    step,
    tokens,
    shape,
    pool,
    *,
    has_state=None,
    targets=None,
    keeps_all=False,
    **packing,
):
    """Returns the results, each sequence's last state, and the new pool.

    `step` takes and returns states with their magnitudes, and so every result is a stack
    of values and magnitudes. The last of `tokens` has the shape of the results.
    """
    starts, indices = packing.get("starts"), packing.get("indices")
    like = tokens[-1]
    out = like.new_zeros(2, *like.shape)
    count = len(like) if starts is None else len(starts) - 1
    final = like.new_zeros(2, count, *shape)
    first = final.clone() if pool is None else torch.stack([pool, pool.abs()])
    last = first.clone()
    for batch in batches(like.shape, **packing):
        states = [unless_false(has_state, batch, s[batch.slots]) for s in first]
        own = [tensor[batch.tokens] for tensor in tokens]
        length = own[0].shape[1]
        for t in range(length):
            *states, y, scale = step(*states, *(tensor[:, t] for tensor in own))
            out[(slice(None), *batch.tokens)][:, :, t] = torch.stack([y, scale])
            slots = batch.slots
            if indices is not None:
                written = indices if targets is None else targets
                column = t if keeps_all else 0
                slots = slot_of(written, batch.sequences.start, column, packing["null"])
            if slots and (keeps_all or t == length - 1):
                last[:, slots] = torch.stack(states)
        final[:, batch.sequences] = torch.stack(states)
    return out, final, last


def _dot(rows, vector):
    return (rows * vector[..., None, :]).sum(-1)


def _finite(tensor):
    return tensor.nan_to_num(0, 0, 0)


def delta_rule(
    q,
    k,
    v,
    g,
    beta,
    initial_state=None,
    cu_seqlens=None,
    ssm_state_indices=None,
    num_accepted_tokens=None,
    has_initial_state=None,
    A_log=None,
    dt_bias=None,
    scale=None,
    use_qk_l2norm_in_kernel=False,
    null_block_id=None,
    **_,
):
    g_error = g.abs()
    if A_log is not None:
        raw = g + dt_bias
        g, beta = -A_log.exp() * F.softplus(raw, threshold=40), beta.sigmoid()
        g_error = g.abs() * (1 + raw.clamp(-100, 0).abs())
    if use_qk_l2norm_in_kernel:
        q, k = (x * (x.square().sum(-1, True) + 1e-6).rsqrt() for x in (q, k))
    q = q * (max(k.shape[3], 1) ** -0.5 if scale is None else scale)
    q, k = (x.repeat_interleave(v.shape[2] // k.shape[2], 2) for x in (q, k))

    def step(states, sizes, q, k, g, g_error, beta, v):
        decay, beta = g.exp()[..., None], beta[..., None]
        updates = beta * (v - decay * _dot(states, k))
        # A step maps a row's error by I - beta k k^T, so its norm is what has a bound.
        length = k.norm(dim=-1, keepdim=True)
        growth = (1 - beta * length**2).abs().clamp(min=1)
        norms = (
            _finite(decay * (1 + g_error[..., None] / 4)) * growth * sizes.norm(dim=-1)
        )
        terms = v.abs() + decay * _dot(states.abs(), k.abs())
        norms = norms + beta.abs() * terms * length
        states = decay[..., None] * states + updates[..., None] * k[..., None, :]
        sizes = (norms[..., None] / max(k.shape[-1], 1) ** 0.5).expand_as(states)
        sizes = sizes.maximum(states.abs())
        return states, sizes, _dot(states, q), _dot(sizes, q.abs())

    return scanned(
        step,
        [q, k, g, g_error, beta, v],
        (*v.shape[2:], k.shape[3]),
        initial_state,
        has_state=has_initial_state,
        keeps_all=ssm_state_indices is not None and ssm_state_indices.dim() == 2,
        starts=cu_seqlens,
        indices=ssm_state_indices,
        accepted=num_accepted_tokens,
        null=null_block_id,
    )


def delta_sample(tokens, key_heads, heads, key_size, value_size, **others):
    """Its keys have a norm below 1, or are normalized, as a model's are."""
    is_raw = others.get("use_qk_l2norm_in_kernel")
    keys = T(*tokens, key_heads, key_size, between=None if is_raw else (-0.1, 0.1))
    computes_gates = "A_log" in others
    return (
        dict(
            q=T(*tokens, key_heads, key_size),
            k=keys,
            v=T(*tokens, heads, value_size),
            g=T(*tokens, heads)
            if computes_gates
            else T(*tokens, heads, dtype=torch.float32, between=(-2, 0)),
            beta=T(*tokens, heads, between=None if computes_gates else (0, 1)),
        )
        | others
    )


def raw_gates(heads):
    return dict(A_log=T(heads, dtype=torch.float32, between=(-3, 3)), dt_bias=T(heads))


def _expanded(tensor, shape):
    return tensor.reshape(*tensor.shape, *[1] * (len(shape) - tensor.dim())).expand(
        shape
    )


def selective_scan(x, dt, A, B, C, D, z, dt_bias, softplus, limits, pool, **packing):
    """Takes `x` as `[rows, tokens, H, P]`, and the others to match."""
    shape = (*x.shape[2:], B.shape[3])
    dt, A = _expanded(dt, x.shape), _expanded(A, shape)
    if dt_bias is not None:
        dt = dt + _expanded(dt_bias, shape[:2])
    error = 1 + dt.clamp(-100, 0).abs() / 4 if softplus else torch.ones_like(dt)
    dt = (F.softplus(dt, threshold=40) if softplus else dt).clamp(*limits)
    B, C = (tensor.repeat_interleave(x.shape[2] // B.shape[2], 2) for tensor in (B, C))
    gates = torch.ones_like(x) if z is None else z / (1 + (-z).exp())

    def step(states, sizes, dt, error, B, C, gates, x):
        exponents = A * dt[..., None]
        decays, updates = exponents.exp(), (dt * x)[..., None] * B[..., None, :]
        states = decays * states + updates
        error = error[..., None]
        sizes = _finite(decays * (1 + error * exponents.abs() / 4)) * sizes
        sizes = sizes + _finite(error * updates.abs())
        y, scale = _dot(states, C), _dot(sizes, C.abs())
        if D is not None:
            skip = _expanded(D, shape[:2]) * x
            y, scale = y + skip, scale + skip.abs()
        return states, sizes, y * gates, scale * gates.abs()

    return scanned(step, [dt, error, B, C, gates, x], shape, pool, **packing)


def mamba2_sample(tokens, heads, head_size, groups, state_size, **others):
    return (
        dict(
            x=T(*tokens, heads, head_size),
            dt=T(*tokens, heads),
            A=T(heads, dtype=torch.float32, between=(-8, -0.1)),
            B=T(*tokens, groups, state_size),
            C=T(*tokens, groups, state_size),
            D=T(heads),
            dt_bias=T(heads, dtype=torch.float32),
            dt_softplus=True,
        )
        | others
    )


def states(*shape, dtype=torch.float32):
    return T(*shape, dtype=dtype)
