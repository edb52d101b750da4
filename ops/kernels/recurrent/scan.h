// Linear recurrences over a matrix: the gated delta rule, and Mamba's scan.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SCAN_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SCAN_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/recurrent/sequences.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// What the rules share. Each head has a matrix S, and for each token
//
//   S = decay * S + update k^T
//   out = S q
//
// A row of S depends on no other.
struct Scan {
  int64_t heads() const { return v.size(2); }
  int64_t value_size() const { return v.size(3); }
  int64_t key_size() const { return k.size(3); }
  int64_t heads_per_key() const { return heads() / k.size(2); }
  bool has_final_states() const {
    return final_states.defined() && final_states.numel() > 0;
  }
  bool has_results() const { return out.numel() > 0 || has_final_states(); }

  Sequences sequences;
  Tensor q, k;          // [rows, tokens, key heads, key size]
  Tensor v, out;        // [rows, tokens, heads, value size]
  Tensor states;        // [slots, heads, value size, key size], optional
  Tensor final_states;  // The same, for each sequence
  // Whether it may run in chunks. The operator tells, and not the lengths, so
  // that a sequence gets the same kernel in any batch.
  bool is_prefill = false;
};

// decay = exp(g), and update = beta * (v - decay * S k).
struct DeltaRule : Scan {
  static constexpr float kNormEpsilon = 1e-6;

  // Takes the arguments that both operators have.
  template <class Args>
  explicit DeltaRule(const Args& args)
      : Scan{{}, args.q, args.k, args.v, args.out, args.initial_state, {}},
        g(args.g),
        beta(args.beta),
        a_log(args.A_log),
        dt_bias(args.dt_bias),
        given_scale(args.scale),
        normalizes(args.use_qk_l2norm_in_kernel) {
    if (v.rank() > 1) sequences.rows = v.size(0), sequences.tokens = v.size(1);
    sequences.starts = {"cu_seqlens", args.cu_seqlens};
    sequences.pool = {"initial_state", args.initial_state};
    sequences.sources = {"ssm_state_indices", args.ssm_state_indices};
    sequences.null_slot = args.null_block_id;
  }

  Status Check() const;
  float scale() const;  // Of the queries.

  Tensor g, beta;         // [rows, tokens, heads]
  Tensor a_log, dt_bias;  // [heads]. With them, the gates are still raw.
  std::optional<double> given_scale;
  bool normalizes;
};

// Mamba's: decay = exp(A * dt), update = dt * x, with B as k and C as q.
struct SelectiveScan : Scan {
  // The arguments, as a caller shapes them.
  struct Operands {
    // `lead` dimensions count the tokens. With no `has_heads`, there is one.
    Status Check(int lead, bool has_heads, const NamedTensor& states) const;

    const Tensor &x, &dt, &a, &b, &c, &d, &z, &dt_bias, &out;
  };

  template <class Args>
  static Operands OperandsOf(const Args& args) {
    return {args.x, args.dt, args.A,       args.B,  args.C,
            args.D, args.z,  args.dt_bias, args.out};
  }

  // `operands` passed their check, and have the tokens in one dimension, or
  // two.
  SelectiveScan(const Operands& operands, int lead, bool has_heads,
                Sequences sequences);

  Tensor dt, z;       // Like v. z is optional.
  Tensor a;           // [heads, value size, key size]
  Tensor d, dt_bias;  // [heads, value size], optional
  bool has_softplus = false;
  float dt_min = -std::numeric_limits<float>::infinity();
  float dt_max = std::numeric_limits<float>::infinity();
};

template <class Rule>
bool IsEmpty(const Rule& rule) {
  return !rule.has_results();
}

namespace cpu {
KernelTable<DeltaRule> DeltaRuleKernels();
KernelTable<SelectiveScan> SelectiveScanKernels();
}  // namespace cpu

namespace gpu {
KernelTable<DeltaRule> DeltaRuleKernels();
KernelTable<SelectiveScan> SelectiveScanKernels();
}  // namespace gpu

namespace aten {
Status RunDeltaRule(const DeltaRule& rule);
Status RunSelectiveScan(const SelectiveScan& scan);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SCAN_H_
