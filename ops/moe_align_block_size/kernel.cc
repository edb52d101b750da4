#include "infini/ops/moe_align_block_size.h"
#include "ops/kernels/moe/blocks.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

inline BlockWriter WriterOf(const MoeAlignBlockSize::Args& args) {
  return {{args.topk_ids, args.expert_map, args.num_experts},
          static_cast<int>(args.block_size),
          View1D::Along(args.sorted_token_ids),
          View1D::Along(args.experts_ids),
          View1D::Along(args.num_tokens_post_pad),
          args.sorted_token_ids.size(0),
          args.experts_ids.size(0)};
}

using MoeAlignBlockSizeKernel =
    StatedKernel<MoeAlignBlockSize, WriterOf, SortIntoBlocks>;

INFINI_OPS_END_KERNEL
