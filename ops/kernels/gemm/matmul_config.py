from tools.generator.schema import config


@config
class MatmulConfig:
    """The options of the GEMMs and convolutions."""

    allow_tf32: bool = False
    """Lets a GPU round float32 operands to 10 bits of fraction, for its tensor cores."""
