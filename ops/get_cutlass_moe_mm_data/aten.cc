#include "platforms/torch/arithmetic.h"

#include <algorithm>

#include "ops/get_cutlass_moe_mm_data/writer.h"

namespace infini::ops::aten {

Status Compose(const GetCutlassMoeMmData::Args& args) {
  const ProblemWriter writer = ProblemWriter::Of(args);
  const int64_t pairs = args.topk_ids.numel();
  const SortedChoices sorted(args.topk_ids, kNoTensor, args.num_experts);
  const Value &counts = sorted.counts,
              is_real = sorted.buckets < args.num_experts;
  INFINI_OPS_RETURN_IF_ERROR(Write(args.expert_offsets, sorted.starts));
  for (const int i : {0, 1}) {
    Value::List sizes = {counts, counts * 0 + writer.products[i].columns,
                         counts * 0 + writer.products[i].depth};
    std::swap(sizes[0], sizes[writer.count_place]);
    INFINI_OPS_RETURN_IF_ERROR(
        Write(i == 0 ? args.problem_sizes1 : args.problem_sizes2,
              Call("stack", sizes, 1)));
  }
  INFINI_OPS_RETURN_IF_ERROR(Write(
      args.input_permutation,
      Where(is_real, sorted.pairs("floor_divide.Scalar", writer.top_k), 0)));
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.output_permutation,
            sorted.pairs("scatter.src", 0, sorted.pairs,
                         Range(pairs, counts)(
                             "minimum", sorted.starts("select.int", 0, -1)))));
  if (!args.blockscale_offsets.defined()) return {};
  constexpr int kRows = ProblemWriter::kScaleRows;
  return Write(args.blockscale_offsets,
               ((counts + (kRows - 1)) & -kRows)("cumsum", 0)("constant_pad_nd",
                                                              Integers{1, 0}));
}

}  // namespace infini::ops::aten
