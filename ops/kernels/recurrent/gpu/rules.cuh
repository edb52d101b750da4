// The scans as a kernel's parameters, and each token's gates under their rules.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_RULES_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_RULES_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/recurrent/gpu/floats.cuh"
#include "ops/kernels/recurrent/scan.h"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/math.cuh"

INFINI_OPS_BEGIN_KERNEL

// Names an element of a tensor like the values. A channel is a state's row.
struct Position {
  int row, token, head, channel;
};

struct ScanOperands {
  // Whether the sizes below fit, with room for a block's rows.
  static bool Fit(const Scan& scan) {
    return std::max(scan.heads(), scan.value_size()) <= Sequences::kMost;
  }

  explicit ScanOperands(const Scan& scan)
      : heads(scan.heads()),
        value_size(scan.value_size()),
        key_size(scan.key_size()),
        heads_per_key(scan.heads_per_key()),
        states(scan.states),
        q(scan.q),
        k(scan.k),
        v(scan.v),
        out(scan.out),
        final_states(scan.final_states),
        has_keys_in_packs(q.is_in_packs && k.is_in_packs &&
                          q.dtype == k.dtype) {}

  INFINI_OPS_INLINE uint32_t KeyHeadOf(uint32_t head) const {
    heads_per_key.Divide(head);
    return head;
  }

  int heads, value_size, key_size;
  Divisor heads_per_key;
  View4D states, q, k, v, out, final_states;
  bool has_keys_in_packs;  // And queries, of the same dtype.
};

// Returns every `step`th row of a head's state, from `first` on.
INFINI_OPS_INLINE View2D StateRows(const View4D& states, int slot, int head,
                                   int first, int step = 1) {
  return {{states.At(slot, head, first), states.strides[3], states.dtype},
          states.strides[2] * step};
}

INFINI_OPS_INLINE float Softplus(float x) {
  return Maximum(x, 0.f) + log1pf(Exp(-Abs(x)));
}

struct DeltaOperands : ScanOperands {
  explicit DeltaOperands(const DeltaRule& rule)
      : ScanOperands(rule),
        scale(key_size > 0 ? rule.scale() : 1),
        normalizes(rule.normalizes),
        g(rule.g),
        beta(rule.beta),
        a_log(rule.a_log),
        dt_bias(rule.dt_bias) {}

  // Returns what a query or key is multiplied by, given its sum of squares.
  INFINI_OPS_INLINE float NormFactor(float squares) const {
    return normalizes ? Rsqrt(squares + DeltaRule::kNormEpsilon) : 1;
  }

  float scale;
  bool normalizes;
  View4D g, beta, a_log, dt_bias;
};

// Its constructor starts the loads.
class DeltaGates {
 public:
  INFINI_OPS_INLINE DeltaGates(const DeltaOperands& rule, const Position& at)
      : are_raw_(rule.a_log.data != nullptr),
        g_(rule.g, at.row, at.token, at.head),
        beta_(rule.beta, at.row, at.token, at.head),
        a_log_(rule.a_log, at.head),
        bias_(rule.dt_bias, at.head) {}

  INFINI_OPS_INLINE float Decay() const {
    const float g = g_.value();
    return Exp(are_raw_ ? -Exp(a_log_.value()) * Softplus(g + bias_.value())
                        : g);
  }

  INFINI_OPS_INLINE float Beta() const {
    return are_raw_ ? TimesSigmoid(1.f, beta_.value()) : beta_.value();
  }

 private:
  bool are_raw_;
  PendingFloat g_, beta_, a_log_, bias_;
};

struct SelectiveOperands : ScanOperands {
  explicit SelectiveOperands(const SelectiveScan& scan)
      : ScanOperands(scan),
        has_softplus(scan.has_softplus),
        dt_min(scan.dt_min),
        dt_max(scan.dt_max),
        dt(scan.dt),
        dt_bias(scan.dt_bias),
        a(scan.a),
        d(scan.d),
        z(scan.z) {}

  bool has_softplus;
  float dt_min, dt_max;
  View4D dt, dt_bias, a, d, z;
};

class SelectiveGates {
 public:
  INFINI_OPS_INLINE SelectiveGates(const SelectiveOperands& scan,
                                   const Position& at)
      : scan_(scan),
        dt_(scan.dt, at.row, at.token, at.head, at.channel),
        bias_(scan.dt_bias, at.head, at.channel),
        a_(scan.a, at.head, at.channel) {}

  // The clamps keep NaN.
  INFINI_OPS_INLINE float TimeStep() const {
    float dt = dt_.value() + bias_.value();
    if (scan_.has_softplus) dt = Softplus(dt);
    return dt < scan_.dt_min   ? scan_.dt_min
           : dt > scan_.dt_max ? scan_.dt_max
                               : dt;
  }

  // That of the row's first column, which in Mamba-2 all have.
  INFINI_OPS_INLINE float Decay(float dt) const { return Exp(a_.value() * dt); }

 private:
  const SelectiveOperands& scan_;
  PendingFloat dt_, bias_, a_;
};

template <class Rule>
inline constexpr bool kIsDeltaRule = std::is_same_v<Rule, DeltaRule>;

template <class Rule>
using OperandsOf =
    std::conditional_t<kIsDeltaRule<Rule>, DeltaOperands, SelectiveOperands>;

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_RULES_CUH_
