#include "infini/ops/runtime/checks.h"
#include "infini/ops/get_cutlass_moe_mm_data.h"
#include "ops/kernels/moe/choices.h"

namespace infini::ops {

StatusOr<GetCutlassMoeMmData::Outputs> GetCutlassMoeMmData::Check(
    const Args& args) {
  const int64_t experts = args.num_experts;
  INFINI_OPS_RETURN_IF_ERROR(CheckChoices(args.topk_ids, kNoTensor, experts));
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween("n", args.n, 0, INT32_MAX / 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween("k", args.k, 0, INT32_MAX));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("blockscale_offsets", args.blockscale_offsets, {experts + 1}));
  const TensorSpec offsets{{experts + 1}, DataType::kInt32};
  const TensorSpec sizes{{experts, 3}, DataType::kInt32};
  const TensorSpec permutation{{args.topk_ids.numel()}, DataType::kInt32};
  return Outputs{offsets, sizes, sizes, permutation, permutation};
}

Status GetCutlassMoeMmData::CheckValues(const Args& args) {
  return CheckChosenIds(args.topk_ids, kNoTensor, args.num_experts);
}

}  // namespace infini::ops
