"""Times llama.cpp on one sequence, through the package llama-cpp-python."""

from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

from examples.llama import gguf_file
from examples.llama.benchmarks.workload import Workload
from examples.llama.checkpoint import Checkpoint


def save(checkpoint: Checkpoint, path: Path) -> None:
    """Writes a Llama's random GGUF blocks as a file with no tokenizer.

    Its RoPE pairs other rows of Q and K than ours does, which changes no time.
    """
    import gguf  # Nothing else needs the package.

    config = checkpoint.config
    writer = gguf.GGUFWriter(path, "llama")
    keys = gguf_file.SIZES | {
        "attention.head_count_kv": "num_key_value_heads",
        "vocab_size": "vocab_size",
    }
    for key, name in keys.items():
        value = getattr(config, name)
        add = writer.add_float32 if isinstance(value, float) else writer.add_uint32
        add(f"llama.{key}", value)
    writer.add_tokenizer_model("none")

    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    with torch.device("meta"):
        outline = transformers.LlamaForCausalLM(config)
    for name, weight in outline.named_parameters():
        module = name.removesuffix(".weight")
        own = f"{names.get_name(module)}.weight"
        if weight.dim() == 1:
            values = checkpoint.tensor(name, weight.shape)
            writer.add_tensor(own, values.float().numpy())
        else:
            matrix = checkpoint.matrix(module, (weight.shape[0], weight.shape[1]))
            kind = gguf.GGMLQuantizationType[str(matrix.format).upper()]
            writer.add_tensor(own, matrix.tensors["blocks"].numpy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _seconds(path: Path, workload: Workload, rounds: int, flash: bool) -> float:
    import llama_cpp

    threads = torch.get_num_threads()
    step_tokens = workload.context + 1  # The prompt is one step.
    model = llama_cpp.Llama(
        str(path),
        n_ctx=workload.length(step_tokens),
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash,
        verbose=False,
    )
    ((prompt, count),) = workload.jobs(model.n_vocab(), step_tokens)

    def start() -> Iterator[int]:
        model.reset()
        model.eval(prompt)
        for length in range(1, count):
            yield length
            model.eval(prompt[-1:])
        yield count

    return workload.seconds(start, rounds)


def measure(path: Path, workload: Workload, rounds: int) -> float:
    """Returns the seconds of a step or a prefill, with the faster of its attentions."""
    return min(_seconds(path, workload, rounds, flash) for flash in (False, True))
