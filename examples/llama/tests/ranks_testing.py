"""Runs the program on each of several models, so that they share one start of torchrun."""

import sys

import transformers
from absl import app, flags

from examples.llama import main
from examples.llama.folder import Folder
from examples.llama.gguf_file import GgufFile

if __name__ == "__main__":
    # For some families transformers would make a BPE tokenizer of the tests' words.
    words = transformers.PreTrainedTokenizerFast
    Folder.tokenizer = lambda self: words.from_pretrained(self.path)
    GgufFile.tokenizer = lambda self: words.from_pretrained(self.path.parent)
    program, *models = flags.FLAGS(sys.argv)
    for model in models:
        flags.FLAGS.model = model
        try:
            main.main([program])
        except app.UsageError as error:
            print(error)
