"""Devices, streams and graphs."""

import pytest
import torch

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.devices import ATEN, GPU, capture, gpu, native_only
from tests.harness.dlpack import CUDA, Foreign
from tests.harness.layouts import bits
from tests.harness.subject import each_tensor, tensor_names

_LONG_SLEEP = 500_000_000  # GPU cycles: far longer than any call takes on the host.


def _assign(arguments, values):
    for name in tensor_names(values):
        arguments[name].copy_(values[name])


def _skip_if_it_waits(op):
    if op.implementation == ATEN and op.record.aten_waits:
        pytest.skip("this composition reads lengths on the host")


class GpuPromises:
    @pytest.mark.parametrize("given_by", ["torch", "address", "handle"])
    def test_runs_on_the_stream_and_never_waits(self, gpu_op, given_by):
        _skip_if_it_waits(gpu_op)
        late = gpu_op.on_device(gpu_op.values(seed=1))
        expected = gpu_op.results(late)
        given, bare = (
            gpu_op.with_outputs(gpu_op.values()),
            gpu_op.on_device(gpu_op.values()),
        )
        stream = gpu("Stream")()
        address = getattr(stream, f"{GPU}_stream")
        options = {
            "torch": {},
            "address": {"stream": address},
            "handle": {"handle": ops.Handle(address)},
        }[given_by]
        gpu("synchronize")()

        # On any other stream, the kernel would run before its inputs arrive.
        with gpu("stream")(stream):
            gpu("_sleep")(_LONG_SLEEP)
            _assign(given, late)
            _assign(bare, late)
        with gpu("stream")(None if options else stream):
            written = gpu_op.invoke(given | options)
            assert not stream.query()
            allocated = gpu_op.invoke(bare | options)
        stream.synchronize()
        assert_same_bits(written, expected)
        assert_same_bits(allocated, expected)

    def test_a_graph_replays_after_the_cache_is_cleared(self, gpu_op):
        _skip_if_it_waits(gpu_op)
        arguments = gpu_op.on_device(gpu_op.values())
        gpu_op.op_class.clear_cache()
        with capture() as graph:
            results = gpu_op.invoke(arguments)
        gpu_op.op_class.clear_cache()
        for seed in (1, 2):
            values = gpu_op.values(seed=seed)
            _assign(arguments, values)
            graph.replay()
            assert_same_bits(results, gpu_op.results(values))

    @pytest.mark.parametrize("captured", [False, True])
    @native_only
    def test_a_call_comes_after_the_call_before_it(self, gpu_op, captured):
        """Kernels may start early, so this would catch one that does not wait."""
        start = gpu_op.with_outputs(gpu_op.values(rows=2048))
        first = gpu_op.on_device(start)
        # The second call works on the row that the first one ends with.
        written = gpu_op.by_row(
            dict.fromkeys([*gpu_op.outputs, *gpu_op.mutated(first)])
        )
        if not written:
            pytest.skip("no result has rows")
        second = gpu_op.on_device(gpu_op.values(rows=1, seed=1)) | {
            k: first[k][-1:] for k in written
        }

        def both(between=lambda: None):
            _assign(first, start)
            gpu_op(**first)
            between()
            gpu_op(**second)

        both(gpu("synchronize"))
        expected = {name: second[name].cpu() for name in written}
        with capture() as graph:
            both()
        for _ in range(20):
            graph.replay() if captured else both()
            assert_same_bits({name: second[name] for name in written}, expected)

    @native_only
    def test_more_than_2_to_the_31_elements(self, gpu_op):
        values = gpu_op.on_device(gpu_op.values(dtype=torch.bfloat16, rows=7))
        expected = gpu_op.invoke(gpu_op.on_device(values))
        tensors = [*expected.values(), *map(values.get, gpu_op.batched)]
        sizes = [t.numel() for t in tensors if t.dtype == torch.bfloat16]
        if not sizes:
            pytest.skip("its indexes have 32 bits")
        repeats = 2**31 // min(sizes) + 2
        needed = repeats * sum(tensor.nbytes for tensor in tensors) + 2**32
        gpu("empty_cache")()
        if gpu("mem_get_info")()[0] < needed:
            pytest.skip(f"needs {needed / 2**30:.0f} GiB of GPU memory")
        arguments = gpu_op.rebatched(
            values, lambda t: t.expand(repeats, *t.shape).flatten(0, 1)
        )
        for name, result in gpu_op.by_row(gpu_op.invoke(arguments)).items():
            for part in result.view(repeats, *expected[name].shape).chunk(16):
                wanted = expected[name].expand_as(part)
                if not torch.equal(bits(part), bits(wanted)):
                    gpu_op.assert_alike({name: part}, {name: wanted})

    def test_refuses_tensors_on_two_devices(self, gpu_op):
        arguments = gpu_op.with_outputs(gpu_op.values())
        for name in tensor_names(arguments):
            gpu_op.assert_refused(
                ValueError, "must be on", arguments | {name: arguments[name].cpu()}
            )

    @native_only
    def test_reports_a_failed_launch_and_goes_on(self, gpu_op):
        values = gpu_op.values()
        missing = (CUDA, gpu("device_count")())
        elsewhere = each_tensor(
            lambda t: Foreign(t, device=missing), gpu_op.with_outputs(values)
        )
        gpu_op.assert_refused(RuntimeError, "could not launch", elsewhere)
        assert gpu("current_device")() == 0
        gpu_op.check(values)

    def test_runs_on_the_tensors_device_and_restores_the_current_one(self, gpu_op):
        if gpu("device_count")() < 2:
            pytest.skip("needs two GPUs")
        values = gpu_op.values()
        results = gpu_op.invoke(
            each_tensor(lambda tensor: tensor.to(f"{GPU}:1"), values)
        )
        assert {result.device.index for result in results.values()} == {1}
        assert gpu("current_device")() == 0
        assert_same_bits(results, gpu_op.results(values))
