"""What autograd and torch's tracers learn of a call."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tests.harness.compare import assert_same_bits
from tests.harness.subject import each_tensor, tensor_names


def _parameter(tensor):
    return torch.nn.Parameter(tensor, tensor.is_floating_point())


def _assert_backward_raises(result):
    with pytest.raises(RuntimeError, match="no backward pass"):
        result.backward(torch.zeros_like(result))


class AutogradPromises:
    @pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
    def test_a_write_raises_the_version_and_a_read_does_not(self, op, mode):
        arguments = op.with_outputs(op.values())
        before = {name: arguments[name]._version for name in tensor_names(arguments)}
        with mode():
            written = op.invoke(arguments)
        changed = {
            k for k, version in before.items() if arguments[k]._version > version
        }
        assert changed == written.keys()

    def test_parameters_are_inputs_with_no_backward_pass(self, op):
        values = op.values()
        results = op.invoke(each_tensor(_parameter, op.on_device(values)))
        assert_same_bits(each_tensor(torch.detach, results), op.results(values))
        for name in op.outputs:
            assert type(results[name]) is torch.Tensor
            assert results[name].device.type == op.device
        if any(values[name].is_floating_point() for name in tensor_names(values)):
            for result in filter(torch.is_floating_point, results.values()):
                _assert_backward_raises(result)

    def test_what_is_written_from_parameters_has_no_backward_pass(self, op):
        values = op.values()
        arguments = op.with_outputs(values)
        sources = [k for k in tensor_names(values) if values[k].is_floating_point()]
        for name in sources:
            arguments[name] = _parameter(arguments[name]).clone()
        results = op.invoke(arguments)
        assert_same_bits(each_tensor(torch.detach, results), op.results(values))
        for result in filter(
            torch.is_floating_point, results.values() if sources else ()
        ):
            _assert_backward_raises(result)

    def test_a_trace_is_refused(self, op):
        arguments = op.with_outputs(op.values())
        with pytest.raises(RuntimeError, match=f"{op.schema.name}: cannot be traced"):
            make_fx(lambda: op(**arguments))()
