import functools
import types
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, sampling, vllm

FAMILY = Family.SAMPLING

_DRAFTS = 3


def cases(device: str) -> list[Case]:
    def arguments(rows: int, vocab: int) -> list[Any]:
        return [
            sampling.probs(rows, _DRAFTS, vocab),
            lambda *_: torch.randint(vocab, [rows, _DRAFTS], device=device).int(),
            sampling.probs(rows, _DRAFTS + 1, vocab),
        ]

    return sampling.vocabulary_cases(device, arguments, f", {_DRAFTS} drafts, float32")


def bytes_moved(q: torch.Tensor, ids: torch.Tensor, p: torch.Tensor) -> int:
    """Only one step of each row is read in full."""
    return q[:, 0].nbytes + p[:, 0].nbytes


def is_right(
    out: torch.Tensor, q: torch.Tensor, ids: torch.Tensor, p: torch.Tensor
) -> bool:
    """Whether each row is some drafts and a token. The operator's test checks which."""
    is_draft = out[:, 1:] >= 0
    return bool((out[:, 0] >= 0).all() and (out[:, :-1] == ids)[is_draft].all())


def reference(q: torch.Tensor, ids: torch.Tensor, p: torch.Tensor) -> torch.Tensor:
    of_q, of_p = (x.gather(2, ids.long()[..., None])[..., 0] for x in (q, p))
    step = (torch.rand_like(of_q) * of_q < of_p).cumprod(1).sum(1)
    rows = torch.arange(len(ids), device=ids.device)
    rejected = q[rows, step.clamp(max=_DRAFTS - 1)] * (step < _DRAFTS)[:, None]
    sums = (p[rows, step] - rejected).clamp(min=0).cumsum(1)
    last = torch.searchsorted(sums, torch.rand_like(sums[:, -1:]) * sums[:, -1:])
    is_emitted = torch.arange(_DRAFTS + 1, device=ids.device) < step[:, None]
    out = torch.where(is_emitted, torch.nn.functional.pad(ids, (0, 1)), -1)
    return out.scatter(1, step[:, None], last.int())


def _vllm(q: torch.Tensor, ids: torch.Tensor, p: torch.Tensor) -> Call:
    """The steps of `rejection_sample` after its softmax. It is given the bonus tokens."""
    module = vllm("v1.sample.rejection_sampler")
    rows, drafts, vocab = q.shape
    counts, bonus = [drafts] * rows, p[:, -1].argmax(1).int()
    ends = torch.tensor(counts, device=q.device).cumsum(0).int()
    packed = ends, ids.view(-1), q.view(-1, vocab), p[:, :-1].reshape(-1, vocab)
    is_greedy = torch.zeros(rows, dtype=torch.bool, device=q.device)
    metadata = types.SimpleNamespace(generators={})

    def call() -> torch.Tensor:
        out = ids.new_full([rows, drafts + 1], -1)
        uniforms = module.generate_uniform_probs(rows * drafts, counts, {}, q.device)
        recovered = module.sample_recovered_tokens(
            drafts, counts, *packed, metadata, q.device
        )
        draws = bonus, recovered, uniforms, is_greedy
        module.rejection_random_sample_kernel[(rows,)](
            out, *packed, *draws, drafts, vocab, None, False, False
        )
        return out

    return call


def _flashinfer(*inputs: torch.Tensor) -> Call:
    from flashinfer.sampling import chain_speculative_sampling

    # Given no counters, it would fill two with zeros in each call.
    counters = [inputs[1].new_zeros(len(inputs[1])) for _ in range(2)]
    return lambda: chain_speculative_sampling(*inputs, *counters, seed=1, offset=0)[0]


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(functools.partial(ops.chain_speculative_sampling, seed=1)),
    "torch": allocating(reference),
    "vllm_triton": _vllm,
    "flashinfer": _flashinfer,
}
