#include "ops/kernels/moe/blocks.h"

#include "ops/kernels/moe/cpu/sort.h"

namespace infini::ops::cpu {

Status SortIntoBlocks(const BlockWriter& writer) {
  return SortByExpert(writer);
}

}  // namespace infini::ops::cpu
