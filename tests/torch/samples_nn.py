"""Arguments for pooling, convolution, resampling, losses and their gradients."""

import re

import torch

aten = torch.ops.aten

_EXTENTS = (7, 8, 9)


def arguments(name, c):
    """Returns the arguments that `name` needs, or None if it is of another family."""
    forward = re.sub("_(forward|backward(_data)?)$", "", name)
    if rank := re.search(r"(\d)d", forward):
        given = _spatial(forward.lstrip("_"), int(rank[1]), c) or _loss(forward, c)
    else:
        given = _loss(forward, c) or _layer(forward, c)
    if given and "_backward" in name:
        return given | _gradients(forward, c.flags | given, c)
    return given


def _gradients(name, given, c):
    """Runs the forward operator, for the shape of its output and what it saves."""
    forward = getattr(aten, f"{name}_forward", None) or getattr(aten, name)
    forward = forward.default
    values = {}
    for a in forward._schema.arguments:
        if a.name in given and (c.full or a.name not in c.optional):
            values[a.name] = given[a.name]
        elif not a.has_default_value():
            values[a.name] = None
    result = forward(**values)
    output, saved = result if isinstance(result, tuple) else (result, None)
    return {
        "grad_output": c.real(*output.shape),
        "output": output,
        "self_or_result": output if c.flags.get("is_result") else given["self"],
        "input_size": list(given["self"].shape),
    } | dict.fromkeys(["indices", "buffer", "is_target", "total_weight"], saved)


def _window(rank):
    """No two of these lists are equal, and none is the same along every axis."""
    window = {
        "kernel_size": [2, 4, 3],
        "stride": [2, 3, 2],
        "padding": [0, 2, 1],
        "dilation": [1, 1, 2],
        "output_padding": [1, 0, 1],
    }
    return {key: value[-rank:] for key, value in window.items()}


def _spatial(name, rank, c):
    x = c.real(2, 3, *_EXTENTS[-rank:])
    given = {"self": x, "output_size": [2, 3, 4][-rank:]} | _window(rank)
    kernel = given["kernel_size"]

    if name.startswith("upsample_"):
        # The scales differ from the ratio of the sizes, or they would not show.
        scales = {"scales_d": 1.4, "scales_h": 1.6, "scales_w": 1.85, "scales": 1.85}
        return {"self": x, "output_size": [9, 12, 16][-rank:]} | scales
    if "_pad" in name:
        return {"self": x, "padding": [1, 2, 3, 0, 2, 1][: 2 * rank]}
    if name.startswith("max_unpool"):
        window = [2] * rank
        pool = getattr(aten, f"max_pool{rank}d_with_indices")
        pooled, indices = pool(x, window)
        size = list(x.shape[2:])
        return given | {"self": pooled, "indices": indices, "output_size": size}
    if name.startswith("mkldnn_"):
        return {"self": x.to_mkldnn(), "output_size": [2, 3]}
    if name.startswith("fractional_"):
        return given | {"random_samples": c.positive(2, 3, rank)}
    if name.startswith("avg_pool"):
        # A divisor hides count_include_pad, so some samples go without.
        shown = c.flags["ceil_mode"] and not c.flags["count_include_pad"]
        return given | {"divisor_override": 5 if shown else None}
    if "pool" in name:
        return given
    if "conv" in name:
        channels = (3, 6) if "transpose" in name else (6, 3)
        channels = (6, 1) if "depthwise" in name else channels
        return given | {"weight": c.real(*channels, *kernel), "bias": c.real(6)}


def _loss(name, c):
    # 0 is no reduction and 2 the sum. The default is the mean.
    reduction = 0 if c.full else 2
    given = {"self": c.real(3, 5), "reduction": reduction} if "loss" in name else {}
    match name:
        case "binary_cross_entropy":
            x, target, weight = (c.positive(3, 5) for _ in range(3))
            return {"self": x, "target": target, "weight": weight, "reduction": 0}
        case "mse_loss" | "huber_loss" | "smooth_l1_loss":
            return given | {"target": c.real(3, 5), "delta": 0.75, "beta": 0.625}
        case "soft_margin_loss":
            return given | {"target": c.real(3, 5).sign()}
        case "multilabel_margin_loss":
            labels = [[3, 0, -1, 1, 2], [4, -1, 0, 0, 0], [1, 2, 4, -1, 0]]
            return given | {"target": torch.tensor(labels)}
        case "multi_margin_loss" | "nll_loss":
            return given | {
                "target": torch.tensor([4, 1, 3]),
                "weight": c.positive(5),
                "p": 2,
                "margin": 0.75,
                "ignore_index": 3,
            }
        case "nll_loss2d":
            return given | {
                # With no reduction, CUDA leaves `total_weight` unwritten.
                "reduction": reduction or 1,
                "self": c.real(2, 5, 3, 4),
                "target": c.integers(2, 3, 4, high=5),
                "weight": c.positive(5),
                "ignore_index": 3,
            }


def _layer(name, c):
    if "batch_norm" in name:
        return {
            "input": c.real(4, 3, 5),
            **{key: c.real(3) for key in ("weight", "bias", "mean", "running_mean")},
            **{key: c.positive(3) for key in ("invstd", "running_var")},
            # Only training can do without running statistics.
            "training": not c.flags.get("training") or "running_mean" not in c.types,
            "momentum": 0.3,
            "eps": 0.01,
        }
    match name:
        case "cudnn_convolution":
            x, weight = c.real(2, 4, 8, 9), c.real(6, 2, 4, 3)
            return {"self": x, "weight": weight, "groups": 2} | _window(2)
        case "im2col" | "col2im":
            x, window = c.real(2, 3, 8, 9), _window(2)
            del window["output_padding"]
            x = aten.im2col(x, **window) if name == "col2im" else x
            return {"self": x, "output_size": [8, 9]} | window
        case "elu":
            x = c.real(3, 4, 5)
            return {"self": x, "alpha": 1.75, "scale": 0.5, "input_scale": 1.25}
        case "glu":
            return {"self": c.real(3, 4, 6), "dim": 1}
        case "log_sigmoid" | "sigmoid" | "tanh":
            return {"self": c.real(3, 4, 5)}
        case "_softmax" | "_log_softmax":
            # Only CUDA takes half_to_float.
            x = c.real(3, 4, 5)
            return {"self": x, "dim": 1, "half_to_float": False, "input_dtype": x.dtype}
        case "rrelu_with_noise":
            return {"noise": torch.zeros(3, 4, 5), "lower": 0.25, "upper": 0.625}
