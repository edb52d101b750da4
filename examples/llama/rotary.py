"""The angles by which RoPE turns each position."""

import dataclasses

import torch
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from examples.llama.config import FULL, SLIDING, Config, check, head_size

# The others change their frequencies as a sequence grows.
_SCALINGS = ["default", "linear", "llama3", "yarn"]


@dataclasses.dataclass(frozen=True)
class Rope:
    frequencies: tuple[float, ...]
    magnitude: float  # YaRN also lengthens queries and keys.

    @classmethod
    def of(
        cls, config: Config, layer_type: str | None = None, partial: bool = False
    ) -> "Rope":
        """Reads the settings of all layers, or of a type in a family that has both."""
        settings = config.rope_parameters
        settings = settings[layer_type] if layer_type else settings
        check(settings, {FULL: [None], SLIDING: [None], "rope_type": _SCALINGS})
        if not partial:
            check(settings, {"partial_rotary_factor": [None, 1]})

        if settings["rope_type"] == "default":
            size = int(head_size(config) * (settings.get("partial_rotary_factor") or 1))
            steps = torch.arange(0, size, 2) / size
            frequencies, magnitude = 1 / settings["rope_theta"] ** steps, 1.0
        else:
            scaling = ROPE_INIT_FUNCTIONS[settings["rope_type"]]
            frequencies, magnitude = scaling(config, layer_type=layer_type)
        frequencies /= torch.tensor(getattr(config, "gguf_rope_freqs", 1))
        return cls(tuple(frequencies.tolist()), magnitude)

    def table(self, positions: int) -> torch.Tensor:
        """Returns the cosines and then the sines for each position."""
        angles = torch.arange(positions)[:, None] * torch.tensor(self.frequencies)
        return self.magnitude * torch.cat([angles.cos(), angles.sin()], dim=1)
