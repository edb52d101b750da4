#include "infini/ops/moe_align_block_size.h"
#include "ops/kernels/moe/choices.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const MoeAlignBlockSize::Args& args) {
  const int64_t experts = args.num_experts, block = args.block_size;
  const int64_t pairs = args.topk_ids.numel();
  const int64_t slots = args.sorted_token_ids.size(0);
  const SortedChoices sorted(args.topk_ids, args.expert_map, experts);
  const Value ends =
      (sorted.counts + (block - 1))("floor_divide.Scalar", block)("cumsum", 0) *
      block;
  const Value shifts = ends("constant_pad_nd", Integers{1, 0}) - sorted.starts;
  // The pairs of no expert all go to one slot past the end.
  const Value places = Where(
      sorted.buckets < experts,
      Range(pairs, ends) + shifts("index_select", 0, sorted.buckets), slots);
  INFINI_OPS_RETURN_IF_ERROR(Write(
      args.sorted_token_ids,
      ends("new_full", Integers{slots + 1}, pairs)(
          "scatter.src", 0, places, sorted.pairs)("narrow", 0, 0, slots)));
  const Value owners = ends("searchsorted.Tensor",
                            Range(args.experts_ids.size(0), ends) * block + 1);
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.experts_ids, Where(owners < experts, owners, -1)));
  return Write(args.num_tokens_post_pad, ends("select.int", 0, -1));
}

}  // namespace infini::ops::aten
