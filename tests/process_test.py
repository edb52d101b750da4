"""What shows only in a process of its own: imports, the environment, threads."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from tests.harness import sanitizers

PREAMBLE = """
import os, sys
import numpy as np

def thread_count():
    return len(os.listdir("/proc/self/task"))

x = np.ones(1 << 20, np.float32)
"""

ON_OPENMP = sanitizers.not_under_tsan(
    "can follow neither OpenMP's locks nor a fork beside its threads"
)


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", PREAMBLE + textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result


def test_torch_is_neither_imported_nor_linked():
    result = run("""
        from infini import ops
        ops.add(x, x)
        print("torch" in sys.modules, "libtorch" in open("/proc/self/maps").read())
    """)
    assert (result.stdout, result.stderr) == ("False False\n", "")


@pytest.mark.parametrize(("value", "count"), [("1", 2), ("0", 0), ("", 0)])
def test_tracing_prints_a_line_for_each_call(value, count):
    code = "from infini import ops; ops.rms_norm(x); ops.RmsNorm(x)(x)"
    lines = run(code, INFINI_OPS_TRACE_CALLS=value).stderr.splitlines()
    calls = [
        json.loads(line.removeprefix("[INFINI_OPS_TRACE_CALLS] ")) for line in lines
    ]
    call = {"operator_name": "RmsNorm", "device_type": "cpu", "implementation": 0}
    assert calls == [call | {"kernel": "native"}] * count


def test_thread_counts_are_honoured():
    code = """
        from infini import ops
        before = thread_count()
        ops.add(x, x)
        print(ops.get_num_threads(), thread_count() - before)
        ops.set_num_threads(5)
        ops.add(x, x)
        print(ops.get_num_threads(), thread_count() - before)
    """
    assert run(code, OMP_NUM_THREADS="3").stdout == "3 2\n5 4\n"


@ON_OPENMP
@pytest.mark.parametrize(
    "imports", ["torch, infini.ops as ops", "infini.ops as ops, torch"]
)
def test_torchs_threads_are_shared(imports):
    result = run(f"""
        import {imports}
        torch.set_num_threads(3)
        torch.from_numpy(x) + 1
        before = thread_count()
        print(ops.add(x, x).min(), ops.get_num_threads(), thread_count() - before)
    """)
    assert result.stdout == "2.0 3 0\n"


@ON_OPENMP
def test_a_child_may_import_after_its_parent_used_torchs_threads():
    result = run("""
        import signal, torch
        torch.set_num_threads(2)
        torch.from_numpy(x) + 1
        if os.fork() == 0:
            signal.alarm(60)
            from infini import ops
            os._exit(int(ops.add(x, x).min()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert result.stdout == "2\n"


def test_torchs_thread_count_holds_on_a_new_thread():
    code = """
        import threading, torch
        from infini import ops
        torch.set_num_threads(1)

        def work():
            before = thread_count()
            ops.add(x, x)
            print(thread_count() - before, ops.get_num_threads())

        threading.Thread(target=work).start()
    """
    assert run(code, OMP_NUM_THREADS="3").stdout == "0 1\n"


def test_alternating_with_another_thread_count_starts_no_threads():
    result = run("""
        import torch
        from infini import ops
        torch.set_num_threads(4)
        ops.set_num_threads(2)
        seen = []
        for _ in range(10):
            ops.add(x, x)
            torch.from_numpy(x) + 1
            seen.append(sorted(os.listdir("/proc/self/task")))
        print(seen[0] == seen[-1])
    """)
    assert result.stdout == "True\n"


@ON_OPENMP
def test_a_child_may_use_torch_after_its_parent_used_only_us():
    result = run("""
        import signal, torch
        from infini import ops
        torch.set_num_threads(2)
        ops.add(x, x)
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(int((torch.from_numpy(x) + 1).min()))
        print(os.waitstatus_to_exitcode(os.wait()[1]), ops.add(x, x).min())
    """)
    assert result.stdout == "2 2.0\n"


@pytest.mark.parametrize(
    ("torchs_threads", "torch_starts_them"),
    [
        pytest.param(4, True, marks=ON_OPENMP),
        pytest.param(4, False, marks=ON_OPENMP),
        (1, False),
    ],
    ids=["torchs_threads", "openmp_threads_that_we_start", "our_pool"],
)
def test_threads_and_tables_that_start_while_flushing_keep_subnormals(
    torchs_threads, torch_starts_them
):
    result = run(f"""
        import torch
        from infini import ops
        tiny = torch.from_numpy(x * 2**-130)
        half = torch.tensor([8], dtype=torch.int16).view(torch.bfloat16)

        def kept_by(add):
            return np.count_nonzero(add(tiny, tiny).numpy().view(np.int32)) / len(x)

        torch.set_num_threads({torchs_threads})
        ops.set_num_threads(4)
        torch.set_flush_denormal(True)
        if {torch_starts_them}:
            kept_by(torch.add)
        print(kept_by(ops.add), ops.silu(half).view(torch.int16).item())
        torch.set_flush_denormal(False)
        print(kept_by(ops.add), ops.silu(half).view(torch.int16).item())
        print(kept_by(torch.add))
    """)
    # The threads that torch started go on flushing for torch, as they do without us.
    assert result.stdout == f"1.0 4\n1.0 4\n{0.25 if torch_starts_them else 1.0}\n"


@pytest.mark.parametrize(
    "call",
    [
        "ops.top_k_top_p_sampling_from_logits(ones(2, 1 << 23), 1, 1.0, seed=0)",
        "ops.top_k_top_p_sampling_from_logits(ones(1, 1 << 23), 1, 1, check_nan=True)",
        "ops.conv1d(ones(1, 1 << 16, 256), ones(1, 1 << 16, 1))",
    ],
    ids=["sampling", "check_nan", "convolution"],
)
@sanitizers.not_under_asan("holds freed memory back")
def test_no_thread_keeps_the_scratch_of_a_large_call(call):
    code = f"""
        from infini import ops

        def ones(*shape):
            return np.broadcast_to(np.float32(1), shape)

        def resident():
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGESIZE")

        before = resident()
        {call}
        print(resident() - before)
    """
    # malloc's defaults. The tests' own settings have it keep what is freed.
    malloc = dict(MALLOC_MMAP_MAX_="65536", MALLOC_TRIM_THRESHOLD_=str(128 << 10))
    assert int(run(code, OMP_NUM_THREADS="2", **malloc).stdout) < 32 << 20


def test_python_exits_while_a_daemon_thread_is_in_a_call():
    result = run("""
        import threading, time
        from infini import ops

        def work(x):
            while True:
                ops.add(x, x)

        threading.Thread(target=work, args=[x], daemon=True).start()
        time.sleep(0.1)
    """)
    assert result.stderr == ""


def test_long_work_lets_other_threads_run():
    """With switches all but off, the main thread runs only if the call lets go."""
    result = run("""
        import threading
        from infini import ops
        sys.setswitchinterval(1000)
        out = np.zeros_like(x)
        seen = False

        def work():
            for _ in range(10000):
                ops.add(x, x, out)
                if seen:
                    return print("seen")

        worker = threading.Thread(target=work)
        worker.start()
        seen = True
        worker.join()
    """)
    assert result.stdout == "seen\n"


def test_lazy_negation_is_refused_even_if_the_flag_is_not_found():
    result = run("""
        import torch
        from infini import ops
        del torch._C._dispatch_keys
        print(ops.add(torch.ones(1), 1).item())
        try:
            ops.add(torch.ones(1)._neg_view(), 1)
        except ValueError as error:
            print("negated" in str(error))
    """)
    assert result.stdout == "2.0\nTrue\n"


@pytest.mark.parametrize(("value", "is_on"), [("1", True), ("0", False), ("", False)])
def test_batch_invariance_starts_as_the_environment_says(value, is_on):
    code = f"""
        from infini import ops
        print(ops.is_batch_invariant())
        ops.set_batch_invariant({not is_on})
        print(ops.is_batch_invariant())
    """
    result = run(code, INFINI_OPS_BATCH_INVARIANT=value)
    assert result.stdout.split() == [str(is_on), str(not is_on)]


def test_the_instruction_set_can_be_capped():
    code = "from infini import ops; print(ops.simd_target())"
    assert run(code, INFINI_OPS_SIMD="baseline").stdout == "baseline\n"
    assert "ignoring 'sse9'" in run(code, INFINI_OPS_SIMD="sse9").stderr


def test_bfloat16_products_are_the_same_without_amx():
    code = """
        import ml_dtypes, numpy as np
        from infini import ops
        draw = np.random.default_rng(0)
        for rows, depth, columns in [(5, 7, 16), (33, 1061, 50), (70, 64, 17)]:
            x = draw.integers(-2, 3, (rows, depth))
            w = draw.integers(-2, 3, (columns, depth))
            half = ml_dtypes.bfloat16
            found = ops.linear(x.astype(half), w.astype(half))
            print((found == (x @ w.T).astype(half)).all())
    """
    for limit in ["", "avx512"]:
        assert run(code, INFINI_OPS_SIMD=limit).stdout == "True\n" * 3


def test_an_object_that_outlives_the_interpreter_is_not_reported():
    result = run("""
        import ctypes
        from infini import ops
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(ops.Add(x, x)))
    """)
    assert result.stderr == ""
