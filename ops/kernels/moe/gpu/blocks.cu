#include "ops/kernels/moe/blocks.h"

#include "ops/kernels/moe/gpu/sort.cuh"

namespace infini::ops::gpu {

Status SortIntoBlocks(const BlockWriter& writer) {
  return SortByExpert(writer);
}

}  // namespace infini::ops::gpu
