"""Mends what torch.compile gets wrong about the views that an operator writes."""

from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import get_base
from torch._inductor import config, lowering
from torch._inductor.virtualized import V
from torch.fx.experimental.symbolic_shapes import statically_known_true

from infini import ops
from infini.ops._torch_schema import Overload, geometry_of


def _storage_offset(tensor: Any) -> Any:
    offset = V.graph.current_node.meta["val"]
    return offset.node.expr if isinstance(offset, torch.SymInt) else offset


def install() -> None:
    # With no lowering, Inductor asks a new tensor of the view's shape, and gets 0.
    lowering.register_lowering(torch.ops.aten.sym_storage_offset.default)(
        _storage_offset
    )
    # Its caches know nothing of that, nor of what an operator's outputs are.
    torch.compiler.config.cache_key_tag += f" infiniops-{ops.__version__}"


def functionalize(
    overload: Overload, mode: Any, op: Any, types: Any, args: Any, kwargs: Any
) -> Any:
    """Hands torch the bases of the written views, where it would misplace those.

    It remakes a view from its base as if that began its storage, which an input of
    the compiled function need not do.
    """
    if config.enable_auto_functionalized_v2 and not torch.compiler.is_exporting():
        written = overload.written(overload.by_name(args, kwargs))
        bases = {name: get_base(view) for name, view in written.items()}
        if any(
            base is not None and not statically_known_true(base.storage_offset() == 0)
            for base in bases.values()
        ):
            bases = {k: written[k] if v is None else v for k, v in bases.items()}
            views = [n for k, v in written.items() for n in geometry_of(v, bases[k])]
            args = [bases.pop(k, v) for k, v in zip(overload.names, args, strict=False)]
            kwargs = kwargs | bases | {"written_views": views}
    return mode.__torch_dispatch__(op, types, args, kwargs)
