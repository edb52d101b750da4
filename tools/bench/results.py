"""What was measured, and the JSON file that holds it."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from .case import Family
from .contenders import OURS

# Why a contender has no time. The last two are followed by ": " and the error.
ABSENT = "absent"
NOT_SELECTED = "not selected"
UNSUPPORTED = "unsupported"
FAILED = "failed"

Key = tuple[str, str, str]


@dataclasses.dataclass
class Result:
    op: str
    case: str
    dtype: str
    family: str
    flops: float = 0
    bytes: int = 0  # Each input read once, and each output written once.
    microseconds: dict[str, float] = dataclasses.field(default_factory=dict)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.op, self.case, self.dtype

    @property
    def is_host_time(self) -> bool:
        return self.family == Family.HOST.value

    @property
    def peers(self) -> list[str]:
        """Those that were timed, the fastest first."""
        peers = (name for name in self.microseconds if name != OURS)
        return sorted(peers, key=self.microseconds.__getitem__)

    @property
    def speedup(self) -> float | None:
        """The best peer's time over ours."""
        if not self.peers:
            return None
        return self.microseconds[self.peers[0]] / self.microseconds[OURS]

    @property
    def failures(self) -> dict[str, str]:
        return {n: why for n, why in self.left_out.items() if why.startswith(FAILED)}


@dataclasses.dataclass
class Report:
    """The results of one device."""

    machine: str
    versions: dict[str, str]
    bandwidth_limit: float  # In bytes per second.
    overlap: bool  # Whether a call could start before the last had ended.
    results: list[Result] = dataclasses.field(default_factory=list)


def read(path: Path) -> dict[str, Report]:
    """Returns the file's reports, by device."""
    try:
        return {
            device: Report(
                **fields | {"results": [Result(**row) for row in fields["results"]]}
            )
            for device, fields in json.loads(path.read_text()).items()
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is no file of benchmark results: {error}") from error


def write(path: Path, reports: Mapping[str, Report]) -> None:
    """Replaces the file at once, so that a killed run leaves a whole one."""
    fields = {device: dataclasses.asdict(report) for device, report in reports.items()}
    draft = path.with_name(path.name + ".draft")
    draft.write_text(json.dumps(fields, indent=1) + "\n")
    draft.replace(path)
