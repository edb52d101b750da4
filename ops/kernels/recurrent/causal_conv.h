#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_CAUSAL_CONV_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_CAUSAL_CONV_H_

#include <optional>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/recurrent/sequences.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// A causal depthwise convolution along each sequence. A state holds the last
// inputs, the oldest first.
struct CausalConv {
  // Takes `x` and `out` as `[rows, tokens, C]`, and fills in `sequences`.
  CausalConv(const Tensor& x, const Tensor& weight, const Tensor& bias,
             std::optional<std::string_view> activation, const Tensor& out,
             Sequences sequences);

  // Checks all but the rank of `x`. `states` is `[slots, C, columns]`.
  static Status Check(int64_t channels, const Tensor& weight,
                      const Tensor& bias, const NamedTensor& states,
                      std::optional<std::string_view> activation);

  // Checks what Check leaves, which needs the sequences.
  Status CheckSequences() const;

  int64_t channels() const { return x.size(2); }
  int64_t width() const { return weight.size(0); }

  Sequences sequences;
  Tensor x, out;  // [rows, tokens, C]
  Tensor weight;  // [width, C]
  Tensor bias;    // [C], optional
  Tensor states;  // [slots, columns, C], optional
  bool has_silu;
};

inline bool IsEmpty(const CausalConv& conv) { return conv.out.numel() == 0; }

namespace cpu {
KernelTable<CausalConv> CausalConvKernels();
}

namespace gpu {
KernelTable<CausalConv> CausalConvKernels();
}

namespace aten {
Status Convolve(const CausalConv& conv);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_CAUSAL_CONV_H_
