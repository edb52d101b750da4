"""Any layout, and results that are the caller's memory."""

import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tests.harness.compare import assert_same_bits
from tests.harness.devices import ATEN, native_only
from tests.harness.dlpack import Foreign
from tests.harness.layouts import LAYOUTS, copy_at
from tests.harness.record import T
from tests.harness.subject import each_tensor, tensor_names


class MemoryPromises:
    @pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
    def test_layouts_give_the_same_bits(self, op, dtype, layout):
        # The further samples are for the paths of our own float kernels.
        is_thorough = dtype.is_floating_point and op.implementation != ATEN
        for i, sample in enumerate(op.samples if is_thorough else op.samples[:2]):
            values = op.values(sample, dtype, rows=8)
            expected = op.results(values)
            names = [*tensor_names(values), *op.outputs_of(values)]
            # Each tensor alone in the first samples, and later each in its turn.
            alone = names if i < 3 else [names[i % len(names)]]
            for changed in [*([name] for name in alone), names]:
                layouts = dict.fromkeys(changed, layout)
                op.assert_alike(op.run_guarded(values, expected, layouts), expected)

    def test_inputs_that_repeat_an_element(self, op, dtype):
        values = op.values(dtype=dtype)
        names = [
            k
            for k, v in op.specs.items()
            if v.shape and v.may_repeat and k not in op.mutated(values)
        ]
        for name, dim in itertools.product(names, [0, -1]):
            arguments = op.on_device(values)
            repeated = arguments[name].narrow(dim, 0, 1).expand_as(arguments[name])
            expected = op.results(values | {name: repeated.contiguous()})
            op.assert_alike(op.invoke(arguments | {name: repeated}), expected)

    def test_nine_dimensions_that_do_not_merge(self, op):
        values = op.values(rows=2**8)
        arguments = op.on_device(values)
        for name in op.batched:
            split = arguments[name].unflatten(0, [2] * 8)
            order = [*reversed(range(8)), *range(8, split.dim())]
            arguments[name] = split.permute(order).contiguous().permute(order)
        if not self.any_rank:
            return op.assert_refused(ValueError, "must have rank", arguments)
        results = each_tensor(lambda t: t.flatten(0, 7), op.invoke(arguments))
        op.assert_alike(results, op.results(values))

    @native_only
    def test_more_rows_than_a_grid_dimension_holds(self, op):
        def size(sample):
            values = op.values(sample)
            sizes = [
                values[k].numel()
                for k, v in sample.items()
                if isinstance(v, T) and v.batched
            ]
            sizes = sizes and [*sizes, *map(torch.numel, op.results(values).values())]
            return sum(sizes) if sizes and all(sizes) else float("inf")

        values = op.values(min(op.samples, key=size), rows=70001)
        op.check(
            values,
            op.run_guarded(values, layouts=dict.fromkeys(op.outputs, "packed_oddly")),
        )

    @pytest.mark.parametrize(
        ("type_name", "layout"),
        [
            ("bfloat16", "contiguous"),
            ("float16", "unaligned"),
            ("float32", "packed_oddly"),
        ],
    )
    @native_only
    def test_more_than_the_caches_hold(self, op, type_name, layout):
        """The CPU then writes past its caches, and a GPU's threads take more each."""
        values = op.values(dtype=getattr(torch, type_name), rows=7)
        expected = op.results(values)
        tensors = [*expected.values(), *map(values.get, op.batched)]
        repeats = 3 * 2**24 // sum(tensor.nbytes for tensor in tensors)
        values = op.rebatched(values, lambda tensor: torch.cat([tensor] * repeats))
        expected = each_tensor(lambda t: torch.cat([t] * repeats), op.by_row(expected))
        if self.whole_batch:
            expected = op.results(values) | expected
        op.assert_alike(
            op.run_guarded(values, expected, dict.fromkeys(expected, layout)), expected
        )

    def test_offsets_past_32_bits(self, op):
        values = op.values(dtype=torch.float16, rows=2)
        arguments = op.with_outputs(values)
        # The CPU backs only the few pages that are touched.
        far, room = 2**32 + 128, 2**20
        names = [k for k in [*op.batched, *op.outputs] if len(arguments[k]) == 2]
        buffer = torch.empty(
            far + len(names) * room, dtype=torch.uint8, device=op.device
        )
        for i, name in enumerate(names):
            tensor = arguments[name]
            strides = [far // tensor.itemsize, *tensor.stride()[1:]]
            arguments[name] = (
                buffer[i * room :]
                .view(tensor.dtype)
                .as_strided(tensor.shape, strides)
                .copy_(tensor)
            )
        op.assert_alike(op.invoke(arguments), op.results(values))

    def test_addresses_that_are_no_multiple_of_the_element(self, op, float_dtype):
        values = op.values(dtype=float_dtype)
        arguments = op.with_outputs(values)
        buffers = {}
        for name in tensor_names(arguments):
            tensor = arguments[name]
            raw = tensor.view(-1).view(torch.uint8)
            buffers[name] = torch.cat([raw[:1], raw])
            whole = buffers[name][:-1].view(tensor.dtype).view(tensor.shape)
            arguments[name] = Foreign(whole, byte_offset=1)
        if op.device != "cpu":
            return op.assert_refused(
                ValueError, "must start at a multiple of", arguments
            )
        op.invoke(arguments)
        for name, expected in op.results(values).items():
            assert_same_bits(buffers[name][1:], expected.view(-1).view(torch.uint8))

    def test_an_output_that_is_an_input(self, op, dtype):
        values = op.values(dtype=dtype, rows=67)
        expected = op.results(values)
        in_place = [
            parameter.name for parameter in op.schema.tensors if parameter.in_place
        ]
        for name, output in itertools.product(op.batched, op.outputs):
            arguments = op.on_device(values)
            out = expected[output]
            if out.nbytes > values[name].nbytes:
                continue
            raw = arguments[name].view(-1).view(torch.uint8)
            arguments[output] = raw[: out.nbytes].view(out.dtype).view(out.shape)
            if name in in_place and out.nbytes == len(raw):
                op.assert_alike(op.invoke(arguments), expected)
            else:
                op.assert_refused(ValueError, "must not overlap", arguments)

    def test_partial_overlap_is_judged_on_every_call(self, op):
        values = op.values()
        expected = op.results(values)
        for written, other in itertools.product(
            expected, [*tensor_names(values), *op.outputs]
        ):
            if written == other:
                continue
            arguments = op.with_outputs(values)
            first, second = arguments[other], arguments[written]
            border = -(-first.nbytes // 16) * 16
            buffer = torch.zeros(
                border + second.nbytes, dtype=torch.uint8, device=op.device
            )
            arguments[other] = copy_at(buffer, border - first.nbytes, first)
            op.assert_alike(
                op.invoke(arguments | {written: copy_at(buffer, border, second)}),
                expected,
            )
            arguments[written] = copy_at(buffer, border - second.itemsize, second)
            op.assert_refused(ValueError, "must not overlap `", arguments)

    def test_disjoint_slices_of_one_buffer(self, op, float_dtype):
        values = op.values(dtype=float_dtype)
        arguments = op.with_outputs(values)
        names = [
            k for k in [*op.batched, *op.outputs] if arguments[k].dtype == float_dtype
        ]
        names = list(op.by_row(dict.fromkeys(names)))
        rows = [arguments[name].view(5, -1) for name in names]
        slices = torch.cat(rows, dim=1).split([row.shape[1] for row in rows], dim=1)
        for name, part in zip(names, slices, strict=True):
            arguments[name] = part.view(arguments[name].shape)
        op.assert_alike(op.invoke(arguments), op.results(values))

    def test_refuses_a_result_that_cannot_be_written(self, op):
        arguments = op.with_outputs(op.values())
        for name in [*op.outputs, *op.mutated(arguments)]:
            out = arguments[name]
            for message, wrong in [
                ("must be writable", Foreign(out, read_only=True)),
                ("must not overlap itself", out[:1].expand_as(out)),
                (
                    "must not overlap itself",
                    out.as_strided(
                        out.shape, [int(out.squeeze().dim() > 1)] * out.dim()
                    ),
                ),
            ][: 3 if out.numel() > 1 else 1]:
                op.assert_refused(
                    ValueError, f"`{name}` {message}", arguments | {name: wrong}
                )

    def test_refuses_a_tensor_whose_memory_is_not_its_value(self, op):
        arguments = op.with_outputs(op.values())
        for name in tensor_names(arguments):
            tensor = arguments[name]
            for error, wrong in [
                (ValueError, tensor._neg_view()),
                (TypeError, FakeTensorMode().from_tensor(tensor)),
            ]:
                message = f"`{name}` must hold its values in memory"
                op.assert_refused(error, message, arguments | {name: wrong})
