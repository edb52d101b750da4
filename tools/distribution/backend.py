"""The build backend of PEP 517, which has Bazel build the wheel.

Its settings, given as `pip install -C NAME=VALUE`:

    accelerator  The platform beside the CPU, such as nvidia.
    archs        That platform's architectures, such as sm_90a,sm_80.
    build-dir    Keeps Bazel's output there, so that the next build is incremental.
    cuda         CUDA's major release, 12 or 13. It implies accelerator=nvidia.
    release      If true, a pinned compiler writes a manylinux_2_28 wheel.
"""

import dataclasses
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import metadata, progress, sdist, version

_ConfigSettings = Mapping[str, str | list[str]] | None


@dataclasses.dataclass(frozen=True)
class _Settings:
    accelerator: str = "none"
    archs: str = ""
    build_dir: str = ""
    cuda: str = "13"
    release: str = "false"

    @classmethod
    def parse(cls, given: _ConfigSettings) -> "_Settings":
        fields = {f.name.replace("_", "-"): f.name for f in dataclasses.fields(cls)}
        values = {}
        for name, value in (given or {}).items():
            if name not in fields:
                sys.exit(
                    f"infiniops: unknown setting `{name}`; use {', '.join(fields)}"
                )
            if not isinstance(value, str) or not value:
                sys.exit(f"infiniops: `{name}` takes one value, got {value!r}")
            values[fields[name]] = value
        if "cuda" in values and values.setdefault("accelerator", "nvidia") != "nvidia":
            sys.exit("infiniops: `cuda` is only for accelerator=nvidia")
        settings = cls(**values)
        if settings.cuda not in ("12", "13"):
            sys.exit(f"infiniops: `cuda` must be 12 or 13, got {settings.cuda!r}")
        if settings.release not in ("false", "true"):
            sys.exit(
                f"infiniops: `release` must be true or false, got {settings.release!r}"
            )
        if not settings.accelerator.isalpha():
            sys.exit(
                "infiniops: `accelerator` must be one platform's name, such as nvidia;"
                f" got {settings.accelerator!r}"
            )
        if settings.archs and settings.accelerator == "none":
            sys.exit("infiniops: `archs` needs an `accelerator`")
        # The frontend runs this in the source's folder, not in the user's.
        if (
            settings.build_dir
            and not Path(settings.build_dir).expanduser().is_absolute()
        ):
            sys.exit(
                f"infiniops: `build-dir` must be absolute, got {settings.build_dir!r}"
            )
        return settings

    @property
    def bazel_flags(self) -> list[str]:
        flags = [f"--//platforms:accelerator={self.accelerator}"]
        if self.archs:
            flags.append(f"--//platforms/{self.accelerator}:archs={self.archs}")
        if self.cuda == "12":
            flags.append("--//platforms/nvidia:cuda=12")
        if self.release == "true":
            flags.append("--config=release")
        return flags


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: _ConfigSettings = None
) -> str:
    settings = _Settings.parse(config_settings)
    number = version.of_wheel(settings.accelerator, cuda=settings.cuda)
    project = metadata.load(number, settings.cuda)
    folder = Path(metadata_directory, f"{metadata.stem(project)}.dist-info")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "METADATA").write_bytes(bytes(project.as_rfc822()))
    return folder.name


def build_wheel(
    wheel_directory: str,
    config_settings: _ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    settings = _Settings.parse(config_settings)
    with tempfile.TemporaryDirectory(prefix="infiniops-") as scratch:
        build_dir = Path(settings.build_dir or f"{scratch}/bazel").expanduser()
        output = Path(scratch, "wheel")
        command = [
            *(sys.executable, str(version.SOURCE / "bazelw")),
            # The source may be a temporary copy: leave no server or link behind.
            *("--batch", f"--output_base={build_dir}"),
            *("run", "--experimental_convenience_symlinks=ignore"),
            *settings.bazel_flags,
            *("//tools:wheel", "--", f"--output={output}"),
        ]
        if status := progress.run(command, version.SOURCE):
            sys.exit(f"infiniops: Bazel failed with status {status}, as it says above")
        (wheel,) = output.iterdir()
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: _ConfigSettings = None) -> str:
    _Settings.parse(config_settings)
    project = metadata.load(version.release())
    return sdist.write(version.SOURCE, project, Path(sdist_directory)).name
