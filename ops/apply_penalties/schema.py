from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    NUMBERS,
    Mutable,
    Operand,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "prompt_tokens_tensor": INDEXES,
        "output_tokens_tensor": INDEXES,
        "presence_penalties": NUMBERS,
        "frequency_penalties": NUMBERS,
        "repetition_penalties": NUMBERS,
    },
)
def apply_penalties(
    logits: Mutable,
    prompt_tokens_tensor: PerCall[Tensor],
    output_tokens_tensor: PerCall[Tensor],
    presence_penalties: Operand,
    frequency_penalties: Operand,
    repetition_penalties: PerCall[Operand],
) -> None:
    """Penalizes the tokens that each row of `logits`, `[B, V]`, has seen, as vLLM does.

    The logit of a token in the row's prompt or output is divided by the repetition
    penalty if it is positive, and else multiplied. If the output has the token, the
    frequency penalty is then subtracted for each time, and the presence penalty once.
    Each penalty is one value, or one for each row. The CPU raises for a repetition
    penalty that is not positive, in a row that has tokens.

    The two lists of tokens are `[B, any length]`, padded with `V` or -1. For any other
    token out of range, the CPU raises and a GPU skips it.
    """
