"""Threads, forks and instruction sets."""

import concurrent.futures
import contextlib
import ctypes
import multiprocessing
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.devices import native_only
from tests.harness.layouts import bits
from tests.harness.subject import grouped

_SIMD_TARGETS = ["avx512", "avx2", "baseline"]
_ALSO_TESTED = os.environ.get("INFINI_OPS_TEST_SIMD", "avx2").split(",")
# Collecting garbage and shutting torch down would take longer than most cases.
_QUICK_PYTEST = """
import gc, os, pytest
gc.set_threshold(100_000)
os._exit(pytest.main())
"""


@contextlib.contextmanager
def _flushing_and_rounding_up():
    """Sets that mode for this thread, and asserts that it is still set at the end."""
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    libm = ctypes.CDLL("libm.so.6")
    one, least = 1.0, sys.float_info.min
    try:
        assert torch.set_flush_denormal(True) and libm.fesetround(upward) == 0
        yield
        assert one + least > one and least / 2 == 0
    finally:
        torch.set_flush_denormal(False)
        libm.fesetround(0)


class ProcessPromises:
    def test_threads_share_the_cache_and_one_operator(self, op):
        planned = op.op_class(
            **grouped(op.on_device(op.values(rows=40))),
            **op.options,
        )
        jobs = [
            op.values(rows=rows, seed=seed) for seed in range(4) for rows in (40, seed)
        ]
        expected = [op.results(values) for values in jobs]

        def work(job):
            for repeat in range(20):
                call = planned if job % 2 == 0 and repeat % 2 else None
                assert_same_bits(
                    op.invoke(op.on_device(jobs[job]), call), expected[job]
                )
                if repeat % 7 == 0:
                    op.op_class.clear_cache()

        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(work, range(len(jobs))))

    @native_only
    def test_any_number_of_threads_gives_the_same_bits(self, cpu_op, float_dtype):
        values = cpu_op.values(dtype=float_dtype, rows=131)
        expected = cpu_op.results(values)
        before = ops.get_num_threads()
        try:
            for count in (1, 3, 7):
                ops.set_num_threads(count)
                assert_same_bits(
                    cpu_op.run_guarded(
                        values, expected, dict.fromkeys(expected, "packed")
                    ),
                    expected,
                )
        finally:
            ops.set_num_threads(before)

    @native_only
    def test_the_threads_floating_point_mode_changes_no_bit(self, cpu_op, float_dtype):
        values = cpu_op.values(dtype=float_dtype)
        for name in cpu_op.data[:1]:
            values[name][::2] *= torch.finfo(float_dtype).tiny / 8
        expected, arguments = cpu_op.results(values), cpu_op.on_device(values)
        cpu_op.op_class.clear_cache()
        with _flushing_and_rounding_up():
            results = cpu_op.invoke(arguments)
        assert_same_bits(results, expected)

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    @native_only
    def test_a_forked_child_works(self, cpu_op):
        values = cpu_op.values(rows=200)
        expected = cpu_op.results(values)

        def child():  # torch's own threads would hang here, so NumPy compares.
            results = cpu_op.invoke(values)
            sys.exit(
                any(
                    bits(results[k]).numpy().tobytes() != bits(v).numpy().tobytes()
                    for k, v in expected.items()
                )
            )

        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(60)
        assert process.exitcode == 0

    @pytest.mark.parametrize("target", _SIMD_TARGETS)
    def test_a_lower_instruction_set(self, request, target):
        drops_amx = self.uses_amx and "amx_bf16" in Path("/proc/cpuinfo").read_text()
        best = -1 if drops_amx else _SIMD_TARGETS.index(ops.simd_target())
        if _SIMD_TARGETS.index(target) <= best:
            pytest.skip(f"the other cases already run on {ops.simd_target()}")
        if target not in _ALSO_TESTED:
            pytest.skip(f"INFINI_OPS_TEST_SIMD does not list {target}")
        # These do not depend on the instruction set, or repeat other cases.
        left_out = [
            "refuses",
            "overlap",
            "threads",
            "forked",
            "instruction",
            "numpy",
            "grid",
            "nine",
            "offsets",
            "reversed",
            "column_major",
            "padded",
            "random_calls",
        ]
        selection = " and not ".join(
            ["cpu-", "cpu-8", "opcheck", "symbolic", "compiles", *left_out]
        )
        if target == "avx512":
            selection += " and (bfloat16 or int8)"
        options = ["-q", "--import-mode=importlib", "-k", selection]
        options += ["-p", "no:cacheprovider", "-p", "no:unraisableexception"]
        result = subprocess.run(
            [sys.executable, "-uc", _QUICK_PYTEST, request.path, *options],
            env={**os.environ, "INFINI_OPS_SIMD": target},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
