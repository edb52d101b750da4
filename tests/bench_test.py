import contextlib
import dataclasses
import functools
import importlib
import json
import os
import subprocess
import sys
import types
import weakref

import pytest
import torch

from infini import ops
from infini.ops.bench import (
    Case,
    Family,
    Random,
    allocating,
    attention,
    checking,
    comparison,
    contenders,
    graphs,
    results,
    rotation,
    routing,
    rows,
    runner,
    tables,
    timing,
)
from infini.ops.bench.attention import Layout, decode, prefill
from infini.ops.bench.models import DEEPSEEK_V3, GPT_OSS_20B, LLAMA3_1B
from infini.ops.bench.pool import Pool
from infini.ops.bench.results import Report, Result

NEEDS_CUDA = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="GPU cases skipped: torch sees no cuda device"
)


def bench(folder, *flags):
    environment = {**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)}
    command = ["tools/bench.sh", *flags]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def module_of(op):
    return importlib.import_module(rows.operators()[op])


def result(case, ours, peer, family=Family.NORM):
    times = {"infiniops": ours, "torch": peer, "compile": 2 * peer}
    return Result("op", case, "bfloat16", family.value, 0, 1000, times)


def report(*rows):
    return Report("a machine", {}, 1e9, False, list(rows))


@pytest.fixture
def measure(monkeypatch):
    """Measures a negation by the given contenders."""

    def measure(device="cpu", peers=tuple(contenders.PEERS), peer_slack=1, **given):
        module = types.SimpleNamespace(
            cases=lambda device: [Case("case", [Random(64)], peer_slack=peer_slack)],
            reference=torch.neg,
            COMPILES=False,
            CONTENDERS={"infiniops": allocating(torch.neg)}
            | {name: allocating(function) for name, function in given.items()},
        )
        monkeypatch.setitem(sys.modules, "neg_bench", module)
        row = rows.Row("neg_bench", "case", "float32", device)
        return runner.measure(row, runner.Terms(peers))

    return measure


def test_writes_a_table_json_and_a_plot_and_a_later_run_adds_to_them(tmp_path):
    common = ["--device=cpu", "--peers=torch", "--json=out.json", "--dtypes=float32"]
    first = bench(tmp_path, *common, "--ops=rms_norm", "--cases=, 3+ x")
    assert first.returncode == 0, first.stderr
    written = results.read(tmp_path / "out.json")["cpu"]
    (kept,) = written.results
    assert kept.bytes == (2 * 333 + 1) * 3840 * 4
    assert kept.left_out == {"compile": "not selected"}
    faster = dataclasses.replace(written, bandwidth_limit=1e15)
    results.write(tmp_path / "out.json", {"cpu": faster})

    later = ["--ops=rms_norm,layer_norm", "--sizes=odd", "--resume", "--plot=out.png"]
    second = bench(tmp_path, *common, *later)
    assert second.returncode == 0, second.stderr
    extended = results.read(tmp_path / "out.json")["cpu"]
    assert extended.bandwidth_limit == faster.bandwidth_limit
    added, same = extended.results
    assert (added.op, same) == ("layer_norm", kept)
    speedups = [
        r.microseconds["torch"] / r.microseconds["infiniops"] for r in (added, kept)
    ]
    summary = second.stdout.splitlines()[-1].replace(" ", "")
    mean = (speedups[0] * speedups[1]) ** 0.5
    assert summary.startswith(f"|Norms|2|{mean:.2f}x|{min(speedups):.2f}x|")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--ops=sub", "choose among act_and_mul_quant, add"),
        ("--cases=(", "no regular expression"),
        ("--cases=no such model", "matches no case"),
        ("--json=no/out.json", "no folder"),
        ("--json=other.json", "no file of benchmark results"),
    ],
)
def test_refuses_a_wrong_flag(tmp_path, flag, message):
    (tmp_path / "other.json").write_text(json.dumps({"name": "other"}))
    run = bench(tmp_path, flag)
    assert run.returncode != 0
    assert message in run.stderr


def test_compare_lists_the_rows_over_3_percent_slower(tmp_path):
    before = report(*(result(case, 100, 1) for case in ("level", "slower", "broken")))
    broken = dataclasses.replace(before.results[2], microseconds={})
    after = report(result("level", 102.9, 1), result("slower", 103.2, 1), broken)
    results.write(tmp_path / "a.json", {"cuda": before})
    results.write(tmp_path / "b.json", {"cuda": after})
    run = bench(tmp_path, "--compare=a.json,b.json")
    assert run.returncode == 1
    assert (
        "+3.2%" in run.stdout and "broken" in run.stdout and "level" not in run.stdout
    )
    assert comparison.compare(before, before)[1]
    assert not comparison.compare(before, report())[1]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_rows_differ_and_cover_each_family_with_known_peers(device):
    found = rows.rows(rows.operators().values(), device)
    assert len({row.key for row in found}) == len(found)
    assert {row.family for row in found} == set(Family)
    names = {name for row in found for name in row.module.CONTENDERS}
    assert set(map(contenders.peer_of, names)) <= {"infiniops", *contenders.PEERS}


def test_a_mean_is_over_the_best_peer_and_leaves_host_times_out():
    table = tables.families(
        report(result("a", 1, 8), result("b", 2, 1), result("c", 1, 99, Family.HOST))
    )
    assert table.replace(" ", "").splitlines()[2:] == ["|Norms|2|2.00x|0.50x|`op`:b|"]


def test_a_wrong_result_is_never_timed(measure):
    row = measure(torch=torch.abs)
    assert list(row.microseconds) == ["infiniops"]
    assert "wrong result" in row.failures["torch"]
    row = measure(infiniops=torch.abs, torch=torch.neg)
    assert not row.microseconds
    assert "wrong result" in row.failures["infiniops"]


def test_says_why_each_peer_is_left_out(measure, monkeypatch):
    def refuse(x):
        raise NotImplementedError("too narrow")

    monkeypatch.setitem(contenders.PEERS, "compile", "no_such_package")
    row = measure(torch=refuse, compile=torch.neg)
    assert row.left_out == {"torch": "unsupported: too narrow", "compile": "absent"}
    assert not row.failures
    assert "compile absent" in tables.rows(report(row), [row])
    assert measure(peers=[], torch=torch.neg).left_out == {"torch": "not selected"}


_FRAGILE = """
import os
import torch
from infini.ops.bench import Case, Random, allocating

COMPILES = False
cases = lambda device: [Case(label, [Random(64)]) for label in "ab"]
reference = torch.neg
CONTENDERS = {
    "infiniops": allocating(torch.neg),
    "torch/crashing": lambda x: os._exit(7),
    "torch/sound": allocating(torch.neg),
}
"""


def test_a_peer_that_crashes_costs_no_other_result(tmp_path, monkeypatch):
    (tmp_path / "fragile_bench.py").write_text(_FRAGILE)
    monkeypatch.syspath_prepend(tmp_path)
    both = [rows.Row("fragile_bench", label, "float32", "cpu") for label in "ab"]
    with contextlib.closing(Pool(runner.Terms(["torch"]), 1, 300)) as pool:
        for row in map(pool.measure, both):
            assert list(row.microseconds) == ["infiniops", "torch/sound"]
            assert row.failures == {
                "torch/crashing": "failed: on a, the process ended with status 7"
            }


def test_one_wrong_row_or_nan_fails_the_check():
    expected = torch.randn(1000, 64)
    checking.check_close(expected.bfloat16(), expected, 1)
    for factor in (1.05, torch.nan):
        wrong = expected.bfloat16()
        wrong[7] *= factor
        with pytest.raises(ValueError, match="wrong result"):
            checking.check_close(wrong, expected, 1)


def test_routing_checks_the_ids_and_allows_ties():
    scores = torch.tensor([[0.4, 0.2, 0.2, 0.1, 0.05]])
    weights = torch.tensor([[2 / 3, 1 / 3]])
    verdicts = {
        ids: routing.is_choice((weights, torch.tensor([ids])), scores, scores, 2)
        for ids in [(0, 1), (0, 2), (3, 4), (1, 0), (0, 0), (0, 5)]
    }
    assert [ids for ids, right in verdicts.items() if right] == [(0, 1), (0, 2)]


@pytest.mark.parametrize(
    ("op", "permutation"), [("moe_align_block_size", 0), ("get_cutlass_moe_mm_data", 4)]
)
def test_a_sort_that_gives_a_pair_to_another_expert_is_wrong(op, permutation):
    module = module_of(op)
    inputs = module.cases("cpu")[0].inputs("cpu", torch.float32)
    outputs = module.CONTENDERS["infiniops"](*inputs)()
    assert module.is_right(outputs, *inputs)
    outputs[permutation].copy_(outputs[permutation].roll(16))
    assert not module.is_right(outputs, *inputs)


_GPT_OSS, _DEEPSEEK = GPT_OSS_20B.shard(8), DEEPSEEK_V3.shard(64)
_SPARSE = dataclasses.replace(_DEEPSEEK, chosen_keys=40)
_ATTENTION = {
    "flash_attn_varlen_func": [
        prefill(_GPT_OSS, 2, 150, windowed=True),
        prefill(_GPT_OSS, 2, 150, windowed=True, sinks=True),
        prefill(_GPT_OSS, 2, 30, padded=True),
        prefill(_DEEPSEEK, 2, 30, Layout.PACKED),
        prefill(LLAMA3_1B, 2, 30, Layout.JOINED),
        prefill(LLAMA3_1B, 2, 30, Layout.JOINED, float8=True),
        attention.case(LLAMA3_1B, "mixed", [1, 20], [33, 50]),
    ],
    "flash_attn_with_kvcache": [
        decode(_GPT_OSS, 3, 100, sinks=True),
        decode(LLAMA3_1B, 3, 100, tokens=4, float8=True),
    ],
    "flash_mla_with_kvcache": [
        decode(_DEEPSEEK, 3, 100, Layout.LATENT, tokens=2),
        decode(_DEEPSEEK, 3, 100, Layout.LATENT, float8=True),
        decode(_SPARSE, 3, 100, Layout.SPARSE, tokens=2),
    ],
}


@pytest.mark.parametrize(
    ("op", "case"),
    [(op, case) for op, cases in _ATTENTION.items() for case in cases],
    ids=lambda value: getattr(value, "label", value),
)
def test_attention_s_contenders_agree_on_ragged_batches(op, case):
    module, inputs = module_of(op), case.inputs("cpu", torch.float32)
    assert len(set(inputs[-1].keys)) > 1
    expected = module.reference(*inputs)
    ours = module.CONTENDERS["infiniops"](*inputs)()
    torch.testing.assert_close(ours, expected.to(ours.dtype))
    if not any(note in case.label for note in ("sinks", "float8", "sparse")):
        torch.testing.assert_close(module.CONTENDERS["torch"](*inputs)(), expected)


def test_a_case_s_slack_is_for_peers_alone(measure):
    def rough(x):
        return -x * (1 + 5e-5)

    assert "torch" in measure(torch=rough).failures
    assert not measure(peer_slack=4, torch=rough).failures
    assert "infiniops" in measure(peer_slack=8, infiniops=rough).failures


def test_inputs_rotate_until_they_outlast_the_cache(monkeypatch):
    monkeypatch.setattr(rotation, "cache_bytes", lambda device: 1000)
    x = torch.randn(10, 30)[:, :20].T
    turns = rotation.rotate([x, 5], 400, "cpu")
    assert turns.outlasts_cache
    assert len({copy.data_ptr() for copy, _ in turns.inputs}) == 8
    assert all(c.stride() == x.stride() and c.equal(x) for c, _ in turns.inputs)
    assert not rotation.rotate([x], 4, "cpu").outlasts_cache


@NEEDS_CUDA
@pytest.mark.parametrize("overlap", [False, True])
def test_pdl_stays_within_a_call_unless_calls_may_overlap(overlap):
    if not (graphs.has_pdl() and 0 in ops.Relu.active_implementation_indices("cuda")):
        pytest.skip("no kernel uses PDL here")
    x = torch.randn(64, device="cuda")
    graph = graphs.capture([lambda: ops.relu(ops.relu(x))], 3, overlap)
    edges = graphs.edges(graph.raw_cuda_graph())
    assert len(edges) == 5
    assert sum(edge.data != 0 for edge in edges) == (5 if overlap else 3)


@NEEDS_CUDA
def test_a_peer_that_no_graph_can_capture_is_left_out(measure):
    row = measure("cuda", torch=lambda x: x.cpu().neg().cuda(), cudnn=torch.neg)
    assert list(row.microseconds) == ["infiniops", "cudnn"]
    assert "synchroniz" in row.failures["torch"]


@NEEDS_CUDA
def test_a_timer_keeps_the_tensors_that_its_graph_writes():
    x = torch.ones(64, device="cuda")
    alive = weakref.ref(x)
    calls = [functools.partial(torch.neg_, x)]
    timer = timing.graph_timer(calls, repeats=True, overlap=False)
    del x, calls
    assert alive() is not None
    assert timer() > 0
