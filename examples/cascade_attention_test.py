import itertools

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from examples.cascade_attention import cascade_attention
from tests.harness.devices import GPU, NEEDS_GPU, capture

PAGE, OWN_PAGES = 16, 4
QUERIES, OWN_KEYS = [1, 1, 5, 30], [1, 64, 23, 30]  # Decodes, a draft and a prompt.


def batch(device, shared_pages):
    """Returns the arguments but the last."""
    torch.manual_seed(0)
    pages = torch.randperm(shared_pages + len(QUERIES) * OWN_PAGES, dtype=torch.int32)
    shared, own = pages[:shared_pages], pages[shared_pages:].view(-1, OWN_PAGES)
    tensors = (
        torch.randn(sum(QUERIES), 8, 64),
        *torch.randn(2, len(pages), PAGE, 2, 64),
        torch.tensor([0, *itertools.accumulate(QUERIES)], dtype=torch.int32),
        torch.tensor(OWN_KEYS, dtype=torch.int32) + shared_pages * PAGE,
        torch.cat([shared.expand(len(own), -1), own], 1),
    )
    return [tensor.to(device) for tensor in tensors]


def plain_attention(q, k_cache, v_cache, _, lengths, table):
    results = []
    for own, length, pages in zip(q.split(QUERIES), lengths, table, strict=True):
        k, v = (cache[pages].flatten(0, 1)[:length] for cache in (k_cache, v_cache))
        visible = torch.ones(len(own), len(k), dtype=torch.bool).tril(len(k) - len(own))
        heads = (x.transpose(0, 1) for x in (own, k, v))
        result = scaled_dot_product_attention(*heads, visible, enable_gqa=True)
        results.append(result.transpose(0, 1))
    return torch.cat(results)


@pytest.mark.parametrize("device", ["cpu", pytest.param(GPU, marks=NEEDS_GPU)])
@pytest.mark.parametrize("shared_pages", [0, 1, 20])
def test_equals_plain_attention(device, shared_pages):
    found = cascade_attention(*batch(device, shared_pages), shared_pages)
    torch.testing.assert_close(
        found.cpu(), plain_attention(*batch("cpu", shared_pages))
    )


@NEEDS_GPU
def test_one_graph_serves_every_step():
    arguments = batch(GPU, 20)
    with capture() as graph:
        out = cascade_attention(*arguments, 20)
    q, lengths = arguments[0], arguments[4]
    for _ in range(3):
        q.normal_()
        lengths[0] += 1
        graph.replay()
        assert torch.equal(out, cascade_attention(*arguments, 20))
