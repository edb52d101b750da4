// What the grouped GEMMs of a mixture of experts share.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_EXPERTS_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_EXPERTS_H_

#include <cstdint>
#include <string_view>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops {

struct ExpertGemm {
  // `args` has the parameters that both operators have.
  template <class Args>
  ExpertGemm(const Args& args, const Tensor& weights,
             const Tensor& scales = kNoTensor, const Tensor& zeros = kNoTensor,
             int bits = 0)
      : input(args.input),
        weights(weights),
        scales(scales),
        zeros(zeros),
        factors(args.topk_weights),
        pairs(args.sorted_token_ids),
        experts(args.expert_ids),
        used(args.num_tokens_post_pad),
        output(args.output),
        top_k(args.top_k),
        block_size(args.block_size_m),
        bits(bits) {}

  // Checks all but the scales and zeros.
  Status Check(std::string_view weights_name) const;
  Status CheckValues() const;

  // Whether `output` has a row of the right width for each pair, in one
  // dimension or any two.
  bool OutputFits() const;

  RowMap row_map() const;
  GroupedGemm grouped_gemm() const;

  const Tensor &input, &weights, &scales, &zeros, &factors;
  const Tensor &pairs, &experts, &used, &output;
  int64_t top_k, block_size;
  int bits;
};

namespace aten {
Status RunGroupedGemm(const ExpertGemm& gemm);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_EXPERTS_H_
