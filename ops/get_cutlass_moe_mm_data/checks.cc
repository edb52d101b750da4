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
  constexpr DataType kInt = DataType::kInt32;
  return OutputsOf(args, kInt, kInt, kInt, kInt, kInt);
}

Status GetCutlassMoeMmData::CheckValues(const Args& args) {
  return CheckChosenIds(args.topk_ids, kNoTensor, args.num_experts);
}

}  // namespace infini::ops
