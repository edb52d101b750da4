"""Times each operator beside its peers: `python -m infini.ops.bench`.

An operator's cases are the module `<name>_bench`, which has:
    cases(device): The list of `Case` for "cpu" or "cuda".
    reference(*inputs): The operator in plain torch, which also feeds torch.compile.
    CONTENDERS: By name, a function of the inputs that returns the call to time.
"""

from .case import Call, Case, Contender, Measure

__all__ = ["Call", "Case", "Contender", "Measure"]
