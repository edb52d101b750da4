#include <algorithm>

#include "infini/ops/moe_align_block_size.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/moe/choices.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

bool Holds(const Tensor& output, int64_t least) {
  return output.rank() == 1 && output.size(0) >= least;
}

}  // namespace

StatusOr<MoeAlignBlockSize::Outputs> MoeAlignBlockSize::Check(
    const Args& args) {
  const int64_t experts = args.num_experts, block = args.block_size;
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoices(args.topk_ids, args.expert_map, experts));
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween("block_size", block, 1, 1 << 16));
  const int64_t pairs = args.topk_ids.numel();
  const int64_t most_blocks =
      (pairs + std::min(pairs, experts) * (block - 1)) / block;
  constexpr DataType kInt = DataType::kInt32;
  Outputs outputs = OutputsOf(args, kInt, kInt, kInt);
  // An output that is given may have any length that is enough.
  if (Holds(args.sorted_token_ids, most_blocks * block)) {
    outputs[0].shape = args.sorted_token_ids.shape();
    outputs[1].shape = {DivideUp(args.sorted_token_ids.size(0), block)};
  }
  if (Holds(args.experts_ids, most_blocks))
    outputs[1].shape = args.experts_ids.shape();
  return outputs;
}

Status MoeAlignBlockSize::CheckValues(const Args& args) {
  return CheckChosenIds(args.topk_ids, args.expert_map, args.num_experts);
}

}  // namespace infini::ops
