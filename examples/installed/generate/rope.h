// The angles by which RoPE turns each position.

#ifndef GENERATE_ROPE_H_
#define GENERATE_ROPE_H_

#include <cstdint>
#include <optional>

#include "array.h"

namespace generate {

struct Llama3Scaling {
  double factor;
  double low_freq_factor;
  double high_freq_factor;
  int64_t original_positions;
};

struct Rope {
  double theta;
  std::optional<Llama3Scaling> llama3;
};

// Returns `[positions, head_dim]`. A row has its cosines, and then its sines.
Array CosSinTable(const Rope& rope, int64_t positions, int64_t head_dim);

}  // namespace generate

#endif  // GENERATE_ROPE_H_
