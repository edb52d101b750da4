#ifndef INFINI_OPS_OPS_MOE_ALIGN_BLOCK_SIZE_WRITER_H_
#define INFINI_OPS_OPS_MOE_ALIGN_BLOCK_SIZE_WRITER_H_

#include <cstdint>

#include "infini/ops/moe_align_block_size.h"
#include "ops/kernels/moe/choices.h"

namespace infini::ops {

struct BlockWriter {
  static BlockWriter Of(const MoeAlignBlockSize::Args& args) {
    return {{args.topk_ids, args.expert_map, args.num_experts},
            static_cast<int>(args.block_size),
            View1D::Along(args.sorted_token_ids),
            View1D::Along(args.experts_ids),
            View1D::Along(args.num_tokens_post_pad),
            args.sorted_token_ids.size(0),
            args.experts_ids.size(0)};
  }

  INFINI_OPS_HOST_DEVICE void Place(int pair, int bucket, int /*start*/,
                                    int slot) const {
    if (bucket < choices.experts) SetIndex(pairs, slot, pair);
  }

  INFINI_OPS_HOST_DEVICE void Summarize(const int* counts, const int* starts,
                                        int thread, int threads) const {
    for (int i = thread; i < choices.experts; i += threads) {
      for (int slot = starts[i] + counts[i]; slot < starts[i + 1]; ++slot)
        SetIndex(pairs, slot, choices.pairs);
      for (int block = starts[i] / unit; block * unit < starts[i + 1]; ++block)
        SetIndex(experts, block, i);
    }
    const int used = starts[choices.experts];
    for (int64_t slot = used + thread; slot < slots; slot += threads)
      SetIndex(pairs, slot, choices.pairs);
    for (int64_t block = used / unit + thread; block < blocks; block += threads)
      SetIndex(experts, block, -1);
    if (thread == 0) SetIndex(total, 0, used);
  }

  Choices choices;
  int unit;
  View1D pairs, experts, total;
  int64_t slots, blocks;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MOE_ALIGN_BLOCK_SIZE_WRITER_H_
