// Continues a prompt of token ids with a Llama checkpoint, on the CPU.

#include <infini/ops/top_k_top_p_sampling_from_logits.h>

#include <cstdint>
#include <iostream>
#include <vector>

#include "cache.h"
#include "config.h"
#include "fail.h"
#include "model.h"
#include "options.h"
#include "weights.h"

namespace generate {
namespace {

void CheckFits(const Options& options, const Config& config) {
  for (const int64_t token : options.prompt) {
    if (token >= config.vocab_size)
      Fail("token id ", token, " must be below `vocab_size`, ",
           config.vocab_size);
  }
  if (options.tokens > config.max_positions - std::ssize(options.prompt))
    Fail("the prompt and --tokens exceed `max_position_embeddings`, ",
         config.max_positions);
}

// A temperature of 0 takes the likeliest token.
int64_t Draw(const ops::Tensor& logits, const Options& options, int64_t step) {
  int32_t token;
  Check(ops::TopKTopPSamplingFromLogits::Call({
      .logits = logits,
      .top_k = options.top_k,
      .top_p = options.top_p,
      .check_nan = true,
      .seed = options.seed,
      .offset = step,
      .out = {&token, {1}, ops::DataType::kInt32},
      .temperature = options.temperature,
  }));
  return token;
}

void Generate(const Options& options) {
  const Config config = ReadConfig(options.folder);
  CheckFits(options, config);
  const Model model(config, Weights(options.folder, options.dtype));
  Cache cache(config, options.prompt.size() + options.tokens, model.dtype());

  // The first step is the prefill. Each later one decodes a token.
  std::vector<int64_t> tokens = options.prompt;
  for (int64_t step = 0; step < options.tokens; ++step) {
    const int64_t token = Draw(model.Forward(tokens, cache), options, step);
    std::cout << token << std::endl;
    if (config.end_tokens.contains(token)) break;
    tokens = {token};
  }
  if (!std::cout) Fail("cannot write the tokens");
}

}  // namespace
}  // namespace generate

int main(int argc, char** argv) {
  generate::Generate(generate::ParseOptions(argc, argv));
}
