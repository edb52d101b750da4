#include <algorithm>

#include "infini/ops/moe_align_block_size.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/moe/choices.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

// The output's own length if it is enough, else the usual one.
int64_t LengthOf(const Tensor& output, int64_t least, int64_t usual) {
  return output.rank() == 1 && output.size(0) >= least ? output.size(0) : usual;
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
  const int64_t slots = LengthOf(args.sorted_token_ids, most_blocks * block,
                                 pairs + experts * (block - 1));
  const int64_t blocks =
      LengthOf(args.experts_ids, most_blocks, DivideUp(slots, block));
  return Outputs{{{{slots}, DataType::kInt32},
                  {{blocks}, DataType::kInt32},
                  {{1}, DataType::kInt32}}};
}

Status MoeAlignBlockSize::CheckValues(const Args& args) {
  return CheckChosenIds(args.topk_ids, args.expert_map, args.num_experts);
}

}  // namespace infini::ops
