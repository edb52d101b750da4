"""A pass for vLLM's compiler, which moves an MLP's activation into its first GEMM."""

from typing import Any

import torch
from torch import fx
from typing_extensions import override
from vllm.compilation.passes import inductor_pass, pass_manager

from infini.ops_vllm import _releases

_OPERATORS = torch.ops.infini
_GEMMS = (_OPERATORS.linear.default, _OPERATORS.quantized_linear.default)


def _arguments(node: fx.Node) -> dict[str, Any]:
    names = (argument.name for argument in node.target._schema.arguments)  # type: ignore[union-attr]
    return dict(zip(names, node.args, strict=False)) | node.kwargs


def _activation_of(node: fx.Node) -> str | None:
    if node.target == _OPERATORS.silu_and_mul.default:
        return "silu"
    if node.target == _OPERATORS.gelu_and_mul.default:
        return "gelu_tanh" if _arguments(node).get("approximate") == "tanh" else "gelu"
    return None


class GateFusion(inductor_pass.InductorPass):
    def __call__(self, graph: fx.Graph) -> None:
        for node in graph.nodes:
            if not (activation := _activation_of(node)):
                continue
            (gemm,) = node.all_input_nodes
            is_own = gemm.target in _GEMMS and len(gemm.users) == 1
            if is_own and not gemm.kwargs.get("activation"):
                gemm.update_kwarg("activation", activation)
                gemm.meta["val"] = node.meta["val"]
                node.replace_all_uses_with(gemm)
                graph.erase_node(node)


@_releases.checked
class PassManager(pass_manager.PostGradPassManager):
    @override
    def configure(self, config: Any) -> None:
        super().configure(config)
        self.add(GateFusion())
