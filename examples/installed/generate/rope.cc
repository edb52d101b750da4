#include "rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace generate {
namespace {

// Llama 3 slows the pairs that turn only a few times in its original context.
double Scale(double frequency, const Llama3Scaling& scaling) {
  const auto [factor, low, high, positions] = scaling;
  const double turns = positions * frequency / (2 * std::numbers::pi);
  const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
  return std::lerp(frequency / factor, frequency, kept);
}

}  // namespace

Array CosSinTable(const Rope& rope, int64_t positions, int64_t head_dim) {
  Array table = Array::Empty({positions, head_dim}, ops::DataType::kFloat32);
  const int64_t pairs = head_dim / 2;
  for (int64_t i = 0; i < pairs; ++i) {
    double frequency = std::pow(rope.theta, -1.0 * i / pairs);
    if (rope.llama3) frequency = Scale(frequency, *rope.llama3);
    for (int64_t position = 0; position < positions; ++position) {
      float* row = static_cast<float*>(table.data()) + position * head_dim;
      row[i] = std::cos(position * frequency);
      row[pairs + i] = std::sin(position * frequency);
    }
  }
  return table;
}

}  // namespace generate
