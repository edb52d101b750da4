"""The rows that a device has: each case of each operator, in each dtype."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from .case import Case, Family
from .results import Key, Result

DTYPES = ("bfloat16", "float16", "float32")


@dataclasses.dataclass(frozen=True)
class Row:
    """Names a case, so that another process can find it."""

    module_name: str
    label: str
    dtype: str
    device: str

    @property
    def op(self) -> str:
        return self.module_name.rpartition(".")[2].removesuffix("_bench")

    @property
    def key(self) -> Key:
        return self.op, self.label, self.dtype

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(self.module_name)

    @property
    def case(self) -> Case:
        cases: list[Case] = self.module.cases(self.device)
        return next(case for case in cases if case.label == self.label)

    @property
    def family(self) -> Family:
        default: Family = getattr(self.module, "FAMILY", Family.ELEMENTWISE)
        return self.case.family or default

    def blank_result(self) -> Result:
        return Result(*self.key, self.family.value, self.case.flops)


def operators() -> dict[str, str]:
    """Returns the name of each operator's module of cases."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return {
        module.name.removesuffix("_bench"): f"{__package__}.{module.name}"
        for module in modules
        if module.name.endswith("_bench")
    }


def rows(module_names: Iterable[str], device: str) -> list[Row]:
    """Returns the modules' rows, family by family."""
    found = [
        Row(name, case.label, dtype, device)
        for name in module_names
        for case in importlib.import_module(name).cases(device)
        for dtype in DTYPES
        if case.takes_float32 or dtype != "float32"
    ]
    return sorted(found, key=lambda row: list(Family).index(row.family))
