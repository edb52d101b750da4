"""Linear layers, plain and quantized. vLLM loads and shards them, and reduces their results."""

from typing import Any

import torch
from typing_extensions import override
from vllm.model_executor import parameter
from vllm.model_executor.layers import linear, vocab_parallel_embedding
from vllm.model_executor.layers.quantization import base_config

from infini import ops
from infini.ops_vllm import _formats, _layers, _parts, _releases

Tensor = torch.Tensor


class _PlainProduct(base_config.QuantizeMethodBase):
    @override
    def process_weights_after_loading(self, layer: Any) -> None:
        """Leaves the weight as it was loaded."""

    @override
    def apply(self, layer: Any, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if x.dtype != layer.weight.dtype:  # As under autocast.
            return torch.nn.functional.linear(x, layer.weight, bias)
        return ops.linear(x, layer.weight, bias)


@linear.register_weight_loader_v2_supported_method
@_releases.checked
class InfiniLinearMethod(_PlainProduct, linear.UnquantizedLinearMethod):
    pass


@_releases.checked
class InfiniHeadMethod(
    _PlainProduct, vocab_parallel_embedding.UnquantizedEmbeddingMethod
):
    pass


def _parameter(
    stored: _formats.Stored, shards: list[int], columns: int, dtype: Any, loader: Any
) -> Any:
    """Returns the kind of parameter for which vLLM's loader cuts `stored` rightly."""
    if stored.rows is None:
        scales = torch.empty(len(shards), dtype=stored.dtype)
        return parameter.PerTensorScaleParameter(data=scales, weight_loader=loader)
    shape = stored.shape(sum(shards), columns)
    n, k = (1, 0) if stored.is_transposed else (0, 1)
    options = dict(
        data=torch.empty(shape, dtype=stored.dtype or dtype),
        weight_loader=loader,
        output_dim=n,
    )
    if stored.columns is not None:
        options.update(input_dim=k)
    if stored.rows == 1:
        whole, cut = (
            parameter.ChannelQuantScaleParameter,
            parameter.ModelWeightParameter,
        )
    elif stored.dtype == torch.int32:
        whole, cut = parameter.PackedColumnParameter, parameter.PackedvLLMParameter
        options.update(packed_dim=n, packed_factor=stored.rows)
    else:
        return parameter.BlockQuantScaleParameter(**options)
    return (whole if stored.columns is None else cut)(**options)


@linear.register_weight_loader_v2_supported_method
@_releases.checked
class InfiniQuantizedLinearMethod(linear.LinearMethodBase):
    def __init__(self, format: _formats.Format) -> None:
        self.format = format

    @override
    def create_weights(
        self,
        layer: Any,
        input_size_per_partition: int,
        output_partition_sizes: list[int],
        input_size: int,
        output_size: int,
        params_dtype: torch.dtype,
        **extra_weight_attrs: Any,
    ) -> None:
        layer.logical_widths = shards = output_partition_sizes
        loader = extra_weight_attrs["weight_loader"]
        for name, stored in self.format.tensors.items():
            made = _parameter(
                stored, shards, input_size_per_partition, params_dtype, loader
            )
            layer.register_parameter(name, made)
            if isinstance(made, parameter.BlockQuantScaleParameter):
                layer.weight_block_size = [stored.rows, stored.columns]
        for name in self.format.unread:
            layer.register_parameter(name, _formats.unread_parameter())

    @override
    def process_weights_after_loading(self, layer: Any) -> None:
        tensors = {name: getattr(layer, name).data for name in self.format.tensors}
        for name in [*tensors, *self.format.unread]:
            delattr(layer, name)
        # Not `weight`, which some models would read as a matrix.
        layer.weight_packed = self.format.pack(tensors, layer.logical_widths)

    @override
    def apply(self, layer: Any, x: Tensor, bias: Tensor | None = None) -> Tensor:
        return ops.quantized_linear(
            x, layer.weight_packed, bias, allow_float8=self.format.allow_float8
        )


def _obstacle(layer: Any, format: _formats.Format | None) -> str | None:
    if format is None:
        return type(layer.quant_method).__name__
    shards = getattr(layer, "output_partition_sizes", [layer.output_size])
    columns = getattr(layer, "input_size_per_partition", layer.input_size)
    is_whole = sum(shards) == layer.output_size
    if not format.splits(shards[:-1] if is_whole else shards, [columns]):
        return "a shard cuts a group"
    return None


class _Choosing(linear.LinearBase):
    """Comes between a layer and `LinearBase`: after vLLM's choice, and before the weights."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        format = _formats.of_method(self.quant_method, self, self.prefix)
        if format is _formats.PLAIN:
            if _parts.takes("linear"):
                self.quant_method: Any = InfiniLinearMethod()
        elif _parts.takes("quantized", _obstacle(self, format)):
            assert format is not None
            self.quant_method = InfiniQuantizedLinearMethod(format)


def _substitute_head(theirs: Any) -> None:
    class Head(theirs):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            plain = vocab_parallel_embedding.UnquantizedEmbeddingMethod
            if type(self.quant_method) is plain and _parts.takes("linear"):
                self.quant_method: Any = InfiniHeadMethod()

    _layers.substitute(theirs, Head)


def register() -> None:
    for theirs in [
        linear.ReplicatedLinear,
        linear.ColumnParallelLinear,
        linear.MergedColumnParallelLinear,
        linear.QKVParallelLinear,
        linear.RowParallelLinear,
    ]:
        _layers.substitute(theirs, type(theirs.__name__, (theirs, _Choosing), {}))
    # Where the two are tied, the embedding is the head.
    _substitute_head(vocab_parallel_embedding.ParallelLMHead)
    _substitute_head(vocab_parallel_embedding.VocabParallelEmbedding)
