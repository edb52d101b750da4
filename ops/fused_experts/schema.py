from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Named,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "w1": [*HALF_AND_SINGLE, "uint8"],
        "w2": [*HALF_AND_SINGLE, "uint8"],
        "topk_ids": INDEXES,
        "expert_map": INDEXES,
    },
    in_place=["hidden_states"],
)
def fused_experts(
    hidden_states: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weights: Tensor,
    topk_ids: PerCall[Tensor],
    expert_map: PerCall[Tensor | None] = None,
    w1_bias: Tensor | None = None,
    w2_bias: Tensor | None = None,
    activation: str = "silu",
    apply_router_weight_on_input: bool = False,
    global_num_experts: int = -1,
    swiglu_alpha: float | None = None,
    swiglu_limit: float | None = None,
    *,
    out: Output,
    allow_float8: Named[bool] = False,
) -> None:
    """Computes a mixture of experts after its routing, as vLLM does.

    `hidden_states` is `[T, K]`, and `topk_weights` and `topk_ids` are `[T, k]`. `w1` is
    `[E, 2N, K]` and `w2` is `[E, K, N]`, for up to 1024 experts. Each has the tokens'
    dtype, or is a stack from `pack_weight`, which multiplies as in `quantized_linear`,
    `allow_float8` included. The biases are `[E, 2N]` and `[E, K]`. A token's result is the weighted sum of
    `w2 @ activation(w1 @ x + w1_bias) + w2_bias` over its experts. With
    `apply_router_weight_on_input`, the weight scales `x` instead.

    With "silu", "gelu" and "gelu_tanh", the first N rows of `w1` are the gates. With
    "swigluoai", the even rows are: `g = min(gate, swiglu_limit)` gives
    `g * sigmoid(swiglu_alpha * g) * (up + 1)`, with `up` clamped to that limit both ways.
    Those two are 1.702 and 7 by default, and no other activation takes them.
    The activation and each expert's weighted result are rounded to the tokens' dtype.

    `expert_map` replaces each id first. `global_num_experts` is -1 or the number of ids.
    A negative id adds nothing. For one past the experts, the CPU raises and a GPU adds
    nothing.
    """
    out.shape = hidden_states.shape
