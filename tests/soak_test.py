"""Memory stays flat under threads, changing shapes, errors and forks."""

import concurrent.futures
import ctypes
import gc
import os
import random
import signal
import sys

import numpy as np
import pytest
import torch

from infini import ops

_THREADS = 8
_ROUNDS = int(os.environ.get("INFINI_OPS_TEST_ROUNDS", "4"))
_STEPS = 400  # Of a thread in a round. All of them overflow each operator's cache.


class _Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def heap_bytes():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = _Heap
    heap = mallinfo2()
    return heap.used + heap.mapped


def layer(draw):
    # NumPy keeps small buffers of each size that it has seen, so there are few of those.
    rows, width = draw.randint(1, 150), 16 * draw.randint(1, 20)
    x = np.ones((rows, width), np.float32)
    hidden = ops.linear(ops.rms_norm(ops.add(x, x), eps=0.0), np.ones_like(x))
    scores = ops.softmax(ops.silu_and_mul(ops.cat([hidden, hidden], 1)), -1)
    assert np.allclose(scores, 1 / rows)
    q = x.reshape(1, 1, rows, width)[:, :, :9]
    assert np.allclose(ops.scaled_dot_product_attention(q, q, q), 1)
    with pytest.raises(ValueError):
        ops.add(x, np.ones(width + 1, np.float32), x)
    with pytest.raises(IndexError):
        ops.embedding(np.array([rows]), x)


def through_aten(draw):
    x = torch.ones(draw.randint(1, 150), 16)
    assert ops.sub(ops.add(x, x), ops.relu(x, implementation_index=8)).equal(x)
    with pytest.raises(ValueError):
        ops.sub(x, x, torch.ones(17))


def work(seed):
    draw = random.Random(seed)
    for _ in range(_STEPS):
        layer(draw)
        through_aten(draw)


def status_of_a_child(seed):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            layer(random.Random(seed))
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_memory_stays_flat():
    sizes, objects = [], []
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, _ROUNDS * _THREADS, _THREADS):
            seeds = range(first, first + _THREADS)
            jobs = pool.map(work, seeds)
            assert not any(map(status_of_a_child, seeds))
            list(jobs)
            gc.collect()
            sizes.append(heap_bytes())
            objects.append(sys.getallocatedblocks())  # Small ones are not on the heap.
    # The first rounds fill the caches. No allocation takes less than 32 bytes.
    steps = _THREADS * _STEPS * (_ROUNDS - 2)
    assert sizes[-1] - sizes[1] < 16 * steps, sizes
    assert objects[-1] - objects[1] < steps / 2, objects
