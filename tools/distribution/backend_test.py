"""The backend's own work. .ci/check_pip runs it with pip and the real Bazel."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from tools.distribution import backend, metadata, sdist, version

RELEASE = version.release()

# Stands in for bazelw. Its "wheel" holds its arguments.
BAZELW = """
import json, os, pathlib, sys
print("[1 / 2] Compiling add.cc", file=sys.stderr)
if os.path.exists("broken"):
    sys.exit(3)
output = pathlib.Path(sys.argv[-1].removeprefix("--output="))
output.mkdir()
(output / "built.whl").write_text(json.dumps(sys.argv[1:]))
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "bazelw").write_text(BAZELW)
    monkeypatch.setattr(version, "SOURCE", folder)
    return folder


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(None, RELEASE), ({"accelerator": "nvidia"}, f"{RELEASE}+nvidia")],
)
def test_metadata_needs_no_build(tmp_path, settings, expected):
    name = backend.prepare_metadata_for_build_wheel(str(tmp_path), settings)
    assert name == f"infiniops-{expected}.dist-info"
    lines = (tmp_path / name / "METADATA").read_text().splitlines()
    assert f"Version: {expected}" in lines
    assert 'Requires-Dist: torch>=2.10; extra == "torch"' in lines


@pytest.mark.parametrize(
    ("cuda", "local", "cublas"),
    [("12", "nvidia.cu12", "nvidia-cublas-cu12"), ("13", "nvidia", "nvidia-cublas")],
)
def test_the_nvidia_extra_has_the_matching_cublas(tmp_path, cuda, local, cublas):
    name = backend.prepare_metadata_for_build_wheel(str(tmp_path), {"cuda": cuda})
    assert name == f"infiniops-{RELEASE}+{local}.dist-info"
    text = (tmp_path / name / "METADATA").read_text()
    assert re.findall(r'Dist: ([\w-]+).*extra == "nvidia"', text) == [cublas]


def test_a_label_comes_before_the_accelerator():
    assert version.of_wheel("nvidia", "engine") == f"{RELEASE}+engine.nvidia"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"acelerator": "nvidia"}, "`acelerator`; use accelerator, archs, build-dir"),
        ({"accelerator": ["none", "nvidia"]}, "`accelerator` takes one value"),
        ({"build-dir": ""}, "`build-dir` takes one value"),
        ({"accelerator": "none,nvidia"}, "must be one platform's name"),
        ({"build-dir": "build"}, "`build-dir` must be absolute"),
        ({"archs": "sm_90a"}, "`archs` needs an `accelerator`"),
        ({"release": "yes"}, "`release` must be true or false"),
        ({"cuda": "12.9"}, "`cuda` must be 12 or 13"),
        ({"cuda": "12", "accelerator": "metax"}, "only for accelerator=nvidia"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, message):
    with pytest.raises(SystemExit, match=message):
        backend.build_wheel(str(tmp_path), settings)


def test_settings_reach_bazel(source, tmp_path):
    settings = {"cuda": "12", "archs": "sm_80,sm_90a", "build-dir": "/kept"}
    name = backend.build_wheel(str(tmp_path), settings | {"release": "true"})
    assert {
        "--config=release",
        "--//platforms:accelerator=nvidia",
        "--//platforms/nvidia:archs=sm_80,sm_90a",
        "--//platforms/nvidia:cuda=12",
        "--output_base=/kept",
    } <= set(json.loads((tmp_path / name).read_text()))


def test_a_failed_build_shows_bazels_output(source, tmp_path, capsys):
    (source / "broken").touch()
    with pytest.raises(SystemExit, match="Bazel failed with status 3"):
        backend.build_wheel(str(tmp_path))
    assert "Compiling add.cc" in capsys.readouterr().err


def test_progress_reaches_the_terminal_while_output_is_captured(source):
    terminal, device = pty.openpty()
    # A session's leader gets the first terminal that it opens.
    script = f"""
import sys
from tools.distribution import progress
open({os.ttyname(device)!r})
sys.exit(progress.run([sys.executable, "bazelw", "--output=out"], {str(source)!r}))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, start_new_session=True
    )
    assert (result.returncode, result.stderr) == (0, b"[1 / 2] Compiling add.cc\n")
    assert b"infiniops: [1 / 2] Compiling add.cc" in os.read(terminal, 1000)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_sdist_holds_the_tracked_files_alone(source, tmp_path):
    project = metadata.load(RELEASE)
    with pytest.raises(SystemExit, match="needs a git checkout"):
        sdist.write(source, project, tmp_path)
    (source / "bazelw").chmod(0o755)
    (source / "deleted").touch()
    for command in (["init", "--quiet"], ["add", "."]):
        subprocess.run(["git", *command], cwd=source, check=True)
    (source / "deleted").rename(source / "untracked")
    root = f"infiniops-{RELEASE}"
    with tarfile.open(sdist.write(source, project, tmp_path)) as archive:
        assert archive.getnames() == [f"{root}/bazelw", f"{root}/PKG-INFO"]
        assert archive.getmember(f"{root}/bazelw").mode == 0o755
        assert b"Name: infiniops" in archive.extractfile(f"{root}/PKG-INFO").read()
