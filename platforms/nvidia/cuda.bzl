"""The choice between releases of CUDA."""

def of_cuda(label):
    """Selects `label` with its `{}` as "12" for CUDA 12, and as nothing for CUDA 13."""
    return select({
        Label(":with_cuda12"): Label(label.format("12")),
        "//conditions:default": Label(label.format("")),
    })
