"""Threads, forks and instruction sets."""

import concurrent.futures
import multiprocessing
import os
import subprocess
import sys

import pytest

from infini import ops
from tests.harness.compare import assert_same_bits

_SIMD_TARGETS = ["avx512", "avx2", "baseline"]


class ProcessPromises:
    def test_threads_share_the_cache_and_one_operator(self, op):
        planned = op.op_class(
            **op.on_device(op.values(rows=40)), implementation_index=op.implementation
        )
        jobs = [
            op.on_device(op.values(rows=rows, seed=seed))
            for seed in range(4)
            for rows in (40, seed)
        ]
        expected = [op(**arguments) for arguments in jobs]

        def work(job):
            for repeat in range(20):
                call = planned if job % 2 == 0 and repeat % 2 else op
                assert_same_bits(call(**jobs[job]), expected[job])
                if repeat % 7 == 0:
                    op.op_class.clear_cache()

        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(work, range(len(jobs))))

    def test_any_number_of_threads_gives_the_same_bits(self, cpu_op, float_dtype):
        values = cpu_op.values(dtype=float_dtype, rows=131)
        expected = cpu_op.run(values)
        before = ops.get_num_threads()
        try:
            for count in (1, 3, 7):
                ops.set_num_threads(count)
                assert_same_bits(
                    cpu_op.run_guarded(values, expected, {"out": "packed"}), expected
                )
        finally:
            ops.set_num_threads(before)

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_child_works(self, cpu_op):
        values = cpu_op.values(rows=200)
        expected = cpu_op(**values)

        def child():  # torch's own threads would hang here, so NumPy compares.
            sys.exit(cpu_op(**values).numpy().tobytes() != expected.numpy().tobytes())

        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(60)
        assert process.exitcode == 0

    @pytest.mark.parametrize("target", _SIMD_TARGETS[1:])
    def test_a_lower_instruction_set(self, request, target):
        if _SIMD_TARGETS.index(target) <= _SIMD_TARGETS.index(ops.simd_target()):
            pytest.skip(f"the other cases already run on {ops.simd_target()}")
        selection = "cpu and (samples or special or batch or unaligned or caches or gate or addresses or mixed)"
        command = [
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "--import-mode=importlib",
        ]
        result = subprocess.run(
            [sys.executable, *command, request.path, "-k", selection],
            env={**os.environ, "INFINI_OPS_SIMD": target},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout
