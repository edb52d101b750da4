// What config.json and generation_config.json say of a Llama.

#ifndef GENERATE_CONFIG_H_
#define GENERATE_CONFIG_H_

#include <cstdint>
#include <filesystem>
#include <set>

#include "rope.h"

namespace generate {

struct Config {
  int64_t vocab_size;
  int64_t hidden_size;
  int64_t intermediate_size;
  int64_t layers;
  int64_t heads;
  int64_t kv_heads;
  int64_t head_dim;
  int64_t max_positions;
  double epsilon;
  bool tied_head;
  Rope rope;
  std::set<int64_t> end_tokens;
};

// Refuses any setting that could change the tokens and is not in `Config`.
Config ReadConfig(const std::filesystem::path& folder);

}  // namespace generate

#endif  // GENERATE_CONFIG_H_
