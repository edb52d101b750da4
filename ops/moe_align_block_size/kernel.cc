#include "platforms/portable/kernel.h"
#include "ops/kernels/moe/sort.h"
#include "ops/moe_align_block_size/writer.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using MoeAlignBlockSizeKernel =
    StatedKernel<MoeAlignBlockSize, BlockWriter::Of, SortByExpert<BlockWriter>>;

INFINI_OPS_END_KERNEL
