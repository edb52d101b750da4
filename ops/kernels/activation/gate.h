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

  Kind kind = kNone;
  float alpha = 0, limit = 0;  // Of kSwigluOai.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_H_
