"""Any layout, and outputs that are the caller's memory."""

import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tests.harness.compare import assert_same_bits
from tests.harness.dlpack import Foreign
from tests.harness.layouts import LAYOUTS
from tests.harness.record import T
from tests.harness.subject import each_tensor, tensor_names


class MemoryPromises:
    @pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
    def test_layouts_give_the_same_bits(self, op, dtype, layout):
        for sample in op.samples if dtype.is_floating_point else op.samples[:2]:
            values = op.values(sample, dtype, rows=8)
            expected = op.run(values)
            names = [*tensor_names(values), "out"]
            for changed in [*([name] for name in names), names]:
                layouts = dict.fromkeys(changed, layout)
                assert_same_bits(op.run_guarded(values, expected, layouts), expected)

    def test_inputs_that_repeat_an_element(self, op, dtype):
        arguments = op.on_device(op.values(dtype=dtype))
        for name, dim in itertools.product(tensor_names(arguments), [0, -1]):
            repeated = arguments[name].narrow(dim, 0, 1).expand_as(arguments[name])
            expected = op(**{**arguments, name: repeated.contiguous()})
            assert_same_bits(op(**{**arguments, name: repeated}), expected)

    def test_nine_dimensions_that_do_not_merge(self, op):
        arguments = op.on_device(op.values(rows=2**8))
        expected = op(**arguments)
        for name in op.batched:
            split = arguments[name].unflatten(0, [2] * 8)
            order = [*reversed(range(8)), *range(8, split.dim())]
            arguments[name] = split.permute(order).contiguous().permute(order)
        assert_same_bits(op(**arguments).flatten(0, 7), expected)

    def test_more_rows_than_a_grid_dimension_holds(self, op):
        narrowest = min(
            (
                s
                for s in op.samples
                if any(isinstance(v, T) and v.batched for v in s.values())
            ),
            key=lambda sample: op.run(op.values(sample)).numel() or float("inf"),
        )
        values = op.values(narrowest, rows=70001)
        expected = op.exact(values).float()
        result = op.run_guarded(values, expected, {"out": "packed"})
        torch.testing.assert_close(result, expected)

    @pytest.mark.parametrize("layout", ["contiguous", "unaligned", "packed_oddly"])
    def test_more_than_the_caches_hold(self, op, float_dtype, layout):
        """The CPU then writes past its caches."""
        values = op.values(dtype=float_dtype, rows=7)
        expected = op.run(values)
        repeats = 2**25 // expected.nbytes
        for name in op.batched:
            values[name] = torch.cat([values[name]] * repeats)
        expected = torch.cat([expected] * repeats)
        assert_same_bits(op.run_guarded(values, expected, {"out": layout}), expected)

    def test_offsets_past_32_bits(self, op):
        arguments = op.on_device(op.values(dtype=torch.float16, rows=2))
        expected = op(**arguments)
        arguments["out"] = torch.zeros_like(expected)
        # The CPU backs only the few pages that are touched.
        far = 2**31 + 64
        buffer = torch.empty(far + 2**20, dtype=torch.float16, device=op.device)
        for i, name in enumerate([*op.batched, "out"]):
            tensor = arguments[name]
            view = buffer.as_strided(
                tensor.shape, [far, *tensor.stride()[1:]], i * 2**17
            )
            arguments[name] = view.copy_(tensor)
        assert_same_bits(op(**arguments), expected)

    def test_addresses_that_are_no_multiple_of_the_element(self, op, float_dtype):
        arguments = op.on_device(op.values(dtype=float_dtype))
        expected = op(**arguments)
        buffers = []

        def shifted(tensor):
            raw = tensor.view(-1).view(torch.uint8)
            buffers.append(torch.cat([raw[:1], raw, raw[:7]]))
            whole = buffers[-1][: len(raw)].view(tensor.dtype).view(tensor.shape)
            return Foreign(whole, byte_offset=1)

        arguments = each_tensor(
            shifted, {**arguments, "out": torch.zeros_like(expected)}
        )
        if op.device == "cpu":
            op(**arguments)
            assert_same_bits(buffers[-1][1:-7], expected.view(-1).view(torch.uint8))
        else:
            op.assert_refused(ValueError, "must start at a multiple of", arguments)

    def test_an_output_that_is_an_input(self, op, dtype):
        values = op.values(dtype=dtype, rows=67)
        expected = op.run(values)
        for parameter in op.schema.tensors:
            arguments = op.on_device(values)
            if parameter.in_place:
                assert_same_bits(
                    op(**arguments, out=arguments[parameter.name]), expected
                )
            elif parameter.name in op.batched:
                out = (
                    arguments[parameter.name]
                    .view(-1)[: expected.numel()]
                    .view(expected.shape)
                )
                op.assert_refused(
                    ValueError, "must not overlap", {**arguments, "out": out}
                )

    def test_partial_overlap_is_judged_on_every_call(self, op):
        values = op.values()
        expected = op.run(values)
        for name in tensor_names(values):
            arguments = op.on_device(values)
            size = values[name].numel()
            buffer = torch.zeros(size + expected.numel(), device=op.device)
            arguments[name] = buffer[:size].view_as(values[name]).copy_(values[name])
            assert_same_bits(
                op(**arguments, out=buffer[size:].view_as(expected)), expected
            )
            arguments["out"] = buffer[size - 1 : -1].view_as(expected)
            op.assert_refused(ValueError, f"`out` must not overlap `{name}`", arguments)

    def test_disjoint_slices_of_one_buffer(self, op, float_dtype):
        arguments = op.on_device(op.values(dtype=float_dtype))
        expected = op(**arguments)
        arguments["out"] = torch.zeros_like(expected)
        names = [*op.batched, "out"]
        packed = torch.cat([arguments[name] for name in names], dim=-1)
        slices = packed.split([arguments[name].shape[-1] for name in names], dim=-1)
        assert_same_bits(
            op(**{**arguments, **dict(zip(names, slices, strict=True))}), expected
        )

    def test_refuses_an_output_that_cannot_be_written(self, op):
        arguments = op.on_device(op.values())
        out = op(**arguments)
        for message, wrong in [
            ("must be writable", Foreign(out, read_only=True)),
            ("must not overlap itself", out[:1].expand_as(out)),
            ("must not overlap itself", out.as_strided(out.shape, [1] * out.dim())),
        ]:
            op.assert_refused(
                ValueError, f"`out` {message}", {**arguments, "out": wrong}
            )

    def test_refuses_a_tensor_whose_memory_is_not_its_value(self, op):
        arguments = op.on_device(op.values())
        arguments["out"] = op(**arguments)
        for name in tensor_names(arguments):
            tensor = arguments[name]
            for error, wrong in [
                (ValueError, torch.complex(tensor, tensor).conj().imag),
                (TypeError, FakeTensorMode().from_tensor(tensor)),
            ]:
                message = f"`{name}` must hold its values in memory"
                op.assert_refused(error, message, {**arguments, name: wrong})
