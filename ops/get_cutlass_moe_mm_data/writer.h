#ifndef INFINI_OPS_OPS_GET_CUTLASS_MOE_MM_DATA_WRITER_H_
#define INFINI_OPS_OPS_GET_CUTLASS_MOE_MM_DATA_WRITER_H_

#include <cstdint>

#include "infini/ops/get_cutlass_moe_mm_data.h"
#include "ops/kernels/moe/choices.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {

struct ProblemWriter {
  static constexpr int unit = 1;
  static constexpr int kScaleRows = 128;

  // The sizes of one of the two products, for each expert.
  struct Sizes {
    View2D rows;
    int64_t columns, depth;
  };

  static ProblemWriter Of(const GetCutlassMoeMmData::Args& args) {
    constexpr int kFewPairs = 64;
    return {{args.topk_ids, kNoTensor, args.num_experts},
            static_cast<int>(args.topk_ids.size(1)),
            args.topk_ids.numel() <= kFewPairs &&
                !args.blockscale_offsets.defined(),
            {{View2D::Of(args.problem_sizes1), args.n * (1 + args.is_gated),
              args.k},
             {View2D::Of(args.problem_sizes2), args.k, args.n}},
            View1D::Along(args.expert_offsets),
            View1D::Along(args.blockscale_offsets),
            View1D::Along(args.input_permutation),
            View1D::Along(args.output_permutation)};
  }

  INFINI_OPS_HOST_DEVICE void Place(int pair, int bucket, int start,
                                    int slot) const {
    const bool is_real = bucket < choices.experts;
    SetIndex(tokens, slot, is_real ? pair / top_k : 0);
    SetIndex(slots, pair, is_real ? slot : start);
  }

  INFINI_OPS_HOST_DEVICE void Summarize(const int* counts, const int* starts,
                                        int thread, int threads) const {
    for (int i = thread; i <= choices.experts; i += threads) {
      SetIndex(offsets, i, starts[i]);
      if (i == choices.experts) break;
      for (const Sizes& sizes : products) {
        SetIndex(sizes.rows[i], count_place, counts[i]);
        SetIndex(sizes.rows[i], 1 - count_place, sizes.columns);
        SetIndex(sizes.rows[i], 2, sizes.depth);
      }
    }
    if (thread != 0 || !scale_offsets.data) return;
    for (int i = 0, offset = 0; i <= choices.experts; ++i) {
      SetIndex(scale_offsets, i, offset);
      offset += RoundUp(counts[i], kScaleRows);
    }
  }

  Choices choices;
  int top_k;
  int count_place;  // Among an expert's three sizes.
  Sizes products[2];
  View1D offsets, scale_offsets, tokens, slots;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_GET_CUTLASS_MOE_MM_DATA_WRITER_H_
