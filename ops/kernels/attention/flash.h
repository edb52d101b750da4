// What the two operators that follow flash-attn share.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops {

// The arguments that both have. Heads and their elements are the last two
// dimensions of each tensor.
struct FlashArguments {
  template <class Args>
  FlashArguments(const Args& args, const Tensor& k, const Tensor& v)
      : q(args.q),
        k(k),
        v(v),
        out(args.out),
        block_table(args.block_table),
        alibi_slopes(args.alibi_slopes),
        softmax_scale(args.softmax_scale),
        causal(args.causal),
        window_size(args.window_size),
        softcap(args.softcap) {}

  // Needs the ranks checked.
  Status Check(std::string_view k_name, std::string_view v_name,
               int64_t batch) const;

  // Leaves `lse`, and the arrays that delimit the sequences, to the caller.
  Attention Problem(int64_t batch) const;

  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor& out;
  const Tensor& block_table;
  const Tensor& alibi_slopes;
  std::optional<double> softmax_scale;
  bool causal;
  Span<int64_t> window_size;
  double softcap;
};

// Checks the pages that hold `keys`. The table is on the CPU.
Status CheckPages(const Attention& attention, const Sequence& sequence,
                  KeyRange keys);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_
