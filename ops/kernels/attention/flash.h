// What the operators that follow flash-attn share.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/operands.h"

namespace infini::ops {

// Whether it is one number that the host can read.
inline bool IsHostNumber(const Tensor& tensor) {
  return tensor.defined() && tensor.rank() == 0 && tensor.device().is_cpu();
}

// The arguments that all have. Heads and their elements are the last two
// dimensions of `q`, `k`, `v` and `out`.
struct FlashArguments {
  template <class Args>
  FlashArguments(const Args& args, const Tensor& k, const Tensor& v)
      : q(args.q),
        k(k),
        v(v),
        out(args.out),
        softmax_lse(args.softmax_lse),
        alibi_slopes(args.alibi_slopes),
        s_aux(args.s_aux),
        q_descale(args.q_descale),
        k_descale(args.k_descale),
        v_descale(args.v_descale),
        softmax_scale(args.softmax_scale),
        causal(args.causal),
        window_size(args.window_size),
        softcap(args.softcap) {}

  // That of the output, which need not be given yet.
  DataType dtype() const { return OutputType(q, k.dtype(), out); }

  // Needs the ranks checked.
  Status Check(std::string_view k_name, std::string_view v_name,
               int64_t batch) const;

  // Reads values on the CPU.
  Status CheckDescales() const;

  // Leaves the pages, and whatever delimits the sequences, to the caller.
  Attention Problem(int64_t batch) const;

  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor& out;
  const Tensor& softmax_lse;
  const Tensor& alibi_slopes;
  const Tensor& s_aux;
  const Tensor& q_descale;
  const Tensor& k_descale;
  const Tensor& v_descale;
  std::optional<double> softmax_scale;
  bool causal;
  Span<int64_t> window_size;
  double softcap;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_FLASH_H_
