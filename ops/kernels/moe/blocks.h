#ifndef INFINI_OPS_OPS_KERNELS_MOE_BLOCKS_H_
#define INFINI_OPS_OPS_KERNELS_MOE_BLOCKS_H_

#include <cstdint>

#include "ops/kernels/moe/choices.h"

namespace infini::ops {

// Sorts pairs into blocks of `unit` slots, of one expert each.
struct BlockWriter {
  INFINI_OPS_HOST_DEVICE void Place(int pair, int bucket, int /*start*/,
                                    int slot) const {
    if (bucket < choices.experts) SetIndex(pairs, slot, pair);
  }

  INFINI_OPS_HOST_DEVICE void Summarize(const int* counts, const int* starts,
                                        int thread, int threads) const {
    // Where there are threads for it, a team takes each expert.
    constexpr int kTeamBits = 4;
    const int bits = threads % (1 << kTeamBits) == 0 ? kTeamBits : 0;
    const int team = 1 << bits, member = thread & (team - 1);
    for (int i = thread >> bits; i < choices.experts; i += threads >> bits) {
      const int start = starts[i], end = starts[i + 1];
      for (int slot = start + counts[i] + member; slot < end; slot += team)
        SetIndex(pairs, slot, choices.pairs);
      for (int64_t block = start / unit + member; block * unit < end;
           block += team)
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

namespace cpu {
Status SortIntoBlocks(const BlockWriter& writer);
}  // namespace cpu

namespace gpu {
Status SortIntoBlocks(const BlockWriter& writer);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_BLOCKS_H_
