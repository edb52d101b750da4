import json
import os
import subprocess
import types
import weakref

import pytest
import torch

from infini.ops.bench import Case, Measure, Random, allocating, runner, timing

NEEDS_CUDA = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="GPU cases skipped: torch sees no cuda device"
)


def bench(folder, *flags):
    environment = {**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)}
    return subprocess.run(
        ["tools/bench.sh", *flags], env=environment, capture_output=True, text=True
    )


def test_writes_a_table_json_and_a_plot(tmp_path):
    selection = [
        "--device=cpu",
        "--ops=silu_and_mul",
        "--dtypes=float32",
        "--peers=torch",
    ]
    result = bench(tmp_path, *selection, "--json=out.json", "--plot=out.png")
    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "out.json").read_text())["results"]
    assert [row["op"] for row in rows] == ["silu_and_mul"] * 2
    for row in rows:
        assert (
            row["speedup"]
            == row["microseconds"]["torch"] / row["microseconds"]["infiniops"]
        )
        assert f"{row['speedup']:.2f}x" in result.stdout
    mean = (rows[0]["speedup"] * rows[1]["speedup"]) ** 0.5
    assert f"geometric mean of 2 speed-ups is {mean:.2f}x" in result.stdout
    assert rows[1]["bytes"] == 3 * 512 * 4096 * 4
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_operator_has_odd_sizes_and_no_label_twice(device):
    for name, module in runner.operators().items():
        cases = module.cases(device)
        assert len({case.label for case in cases}) == len(cases), name
        if name not in ("aten", "triton"):
            assert {case.sizes for case in cases} == {"usual", "odd"}, name


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--ops=sub", "choose among add"), ("--json=no/out.json", "no folder")],
)
def test_refuses_a_wrong_flag(tmp_path, flag, message):
    result = bench(tmp_path, flag)
    assert result.returncode != 0
    assert message in result.stderr


def test_a_wrong_result_is_never_timed():
    def run(ours, peer):
        contenders = {
            "infiniops": lambda x: lambda: ours(x),
            "torch": lambda x: lambda: peer(x),
        }
        module = types.SimpleNamespace(reference=torch.neg, CONTENDERS=contenders)
        return runner.run(
            "neg",
            module,
            Case("", [Random(64)], Measure.CALL),
            "cpu",
            "float32",
            ["torch"],
        )

    result = run(torch.neg, torch.abs)
    assert list(result.microseconds) == ["infiniops"]
    assert "wrong result" in result.left_out["torch"]
    with pytest.raises(ValueError, match="infiniops gave a wrong result"):
        run(torch.abs, torch.neg)


@NEEDS_CUDA
def test_a_peer_that_no_graph_can_capture_is_left_out():
    contenders = {
        "infiniops": allocating(torch.neg),
        "torch": allocating(lambda x: x.cpu().neg().cuda()),
        "liger": allocating(torch.neg),
    }
    module = types.SimpleNamespace(reference=torch.neg, CONTENDERS=contenders)
    case = Case("", [Random(64)], Measure.LATENCY)
    result = runner.run("neg", module, case, "cuda", "float32", ["torch", "liger"])
    assert list(result.microseconds) == ["infiniops", "liger"]
    assert "capture" in result.left_out["torch"]


@NEEDS_CUDA
def test_a_timer_keeps_the_tensors_that_its_graph_writes():
    x = torch.ones(64, device="cuda")
    alive = weakref.ref(x)
    timer = timing.make_timer(x.neg_, "cuda", Measure.LATENCY)
    del x
    assert alive() is not None
    assert timer() > 0
