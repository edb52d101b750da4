"""Devices, streams and graphs."""

import pytest
import torch

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.dlpack import CUDA, Foreign
from tests.harness.subject import each_tensor, tensor_names

_LONG_SLEEP = 500_000_000  # GPU cycles: far longer than any call takes on the host.


def _assign(arguments, values):
    for name in tensor_names(arguments):
        arguments[name].copy_(values[name])


class GpuPromises:
    @pytest.mark.parametrize("given_by", ["torch", "address", "handle"])
    def test_runs_on_the_stream_and_never_waits(self, gpu_op, given_by):
        late = gpu_op.on_device(gpu_op.values(seed=1))
        expected = gpu_op(**late)
        arguments = gpu_op.on_device(gpu_op.values())
        out = torch.zeros_like(expected)
        stream = torch.cuda.Stream()
        options = {
            "torch": {},
            "address": {"stream": stream.cuda_stream},
            "handle": {"handle": ops.Handle(stream.cuda_stream)},
        }[given_by]
        torch.cuda.synchronize()

        # On any other stream, the kernel would run before its inputs arrive.
        with torch.cuda.stream(stream):
            torch.cuda._sleep(_LONG_SLEEP)
            _assign(arguments, late)
        with torch.cuda.stream(None if options else stream):
            gpu_op(**arguments, out=out, **options)
            assert not stream.query()
            allocated = gpu_op(**arguments, **options)
        stream.synchronize()
        assert_same_bits(out, expected)
        assert_same_bits(allocated, expected)

    def test_a_graph_replays_after_the_cache_is_cleared(self, gpu_op):
        arguments = gpu_op.on_device(gpu_op.values())
        gpu_op.op_class.clear_cache()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = gpu_op(**arguments)
        gpu_op.op_class.clear_cache()
        for seed in (1, 2):
            values = gpu_op.values(seed=seed)
            _assign(arguments, values)
            graph.replay()
            assert_same_bits(out, gpu_op.run(values))

    @pytest.mark.parametrize("captured", [False, True])
    def test_a_call_sees_what_the_call_before_it_wrote(self, gpu_op, captured):
        """Kernels may start early, so this would catch one that does not wait."""
        arguments = gpu_op.on_device(gpu_op.values(rows=2048))
        name = gpu_op.batched[0]
        first = gpu_op(**arguments)
        # The second call reads first what the first call writes last.
        shape = (1, *arguments[name].shape[1:])
        tail = first.view(-1)[-arguments[name][0].numel() :].view(shape)
        second = {
            **arguments,
            **{k: arguments[k][:1] for k in gpu_op.batched},
            name: tail,
        }
        expected = gpu_op(**{**second, name: tail.clone()})
        out = torch.empty_like(expected)

        def both():
            first.zero_()
            gpu_op(**arguments, out=first)
            gpu_op(**second, out=out)

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            both()
        for _ in range(20):
            graph.replay() if captured else both()
            assert_same_bits(out, expected)

    def test_more_than_2_to_the_31_elements(self, gpu_op):
        period = 7
        arguments = gpu_op.on_device(gpu_op.values(dtype=torch.bfloat16, rows=period))
        expected = gpu_op(**arguments)
        repeats = 2**31 // expected.numel() + 2
        needed = repeats * (
            2 * expected.nbytes + sum(arguments[k].nbytes for k in gpu_op.batched)
        )
        torch.cuda.empty_cache()
        if torch.cuda.mem_get_info()[0] < 1.2 * needed:
            pytest.skip(f"needs {needed / 2**30:.0f} GiB of GPU memory")
        for name in gpu_op.batched:
            tensor = arguments[name]
            arguments[name] = tensor.expand(repeats, *tensor.shape).flatten(0, 1)
        assert (gpu_op(**arguments).unflatten(0, [repeats, period]) == expected).all()

    def test_refuses_tensors_on_two_devices(self, gpu_op):
        arguments = gpu_op.on_device(gpu_op.values())
        arguments["out"] = gpu_op(**arguments)
        for name in tensor_names(arguments):
            gpu_op.assert_refused(
                ValueError, "must be on", {**arguments, name: arguments[name].cpu()}
            )

    def test_reports_a_failed_launch_and_goes_on(self, gpu_op):
        arguments = gpu_op.on_device(gpu_op.values())
        expected = gpu_op(**arguments)
        missing = (CUDA, torch.cuda.device_count())
        elsewhere = each_tensor(
            lambda t: Foreign(t, device=missing), {**arguments, "out": expected}
        )
        gpu_op.assert_refused(RuntimeError, "could not launch", elsewhere)
        assert torch.cuda.current_device() == 0
        assert_same_bits(gpu_op(**arguments), expected)

    def test_runs_on_the_tensors_device_and_restores_the_current_one(self, gpu_op):
        if torch.cuda.device_count() < 2:
            pytest.skip("needs two GPUs")
        values = gpu_op.values()
        result = gpu_op(**each_tensor(lambda tensor: tensor.to("cuda:1"), values))
        assert (result.device.index, torch.cuda.current_device()) == (1, 0)
        assert_same_bits(result, gpu_op.run(values))
