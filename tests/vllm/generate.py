"""Runs vLLM on the request in stdin, and writes each prompt's tokens and log-probabilities."""

import json
import sys
from pathlib import Path

import vllm

if __name__ == "__main__":
    request = json.load(sys.stdin)
    engine = vllm.LLM(**request["engine"])
    sampling = vllm.SamplingParams(**request["sampling"])
    answers = []
    for i, batch in enumerate(request["batches"]):
        # Each two batches share a prefix cache.
        prompts = [dict(prompt_token_ids=ids, cache_salt=str(i // 2)) for ids in batch]
        for result in engine.generate(prompts, sampling, use_tqdm=False):
            (output,) = result.outputs
            steps = zip(output.token_ids, output.logprobs, strict=True)
            answers.append(
                dict(
                    prompt=result.prompt_token_ids,
                    tokens=list(output.token_ids),
                    logprobs=[step[token].logprob for token, step in steps],
                    best=[
                        {token: each.logprob for token, each in step.items()}
                        for step in output.logprobs
                    ],
                    cached=result.num_cached_tokens,
                )
            )
    Path(sys.argv[1]).write_text(json.dumps(answers))
