#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_H_

#include <cstdint>

namespace infini::ops {

// A gated activation that a GEMM applies to its results.
struct Gate {
  enum Kind : uint8_t { kNone, kSilu, kGelu, kTanhGelu, kSwigluOai };

  constexpr bool defined() const { return kind != kNone; }

  // Whether all gates come first. Else they are the even columns.
  constexpr bool has_halves() const { return defined() && kind != kSwigluOai; }

  // GPU kernels count `n` results so that a gate and what it scales are
  // neighbours. Returns which result is their `i`th.
  constexpr int64_t SourceOf(int64_t i, int64_t n) const {
    return has_halves() ? i / 2 + i % 2 * (n / 2) : i;
  }

  Kind kind = kNone;
  float alpha = 0, limit = 0;  // Of kSwigluOai.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_H_
