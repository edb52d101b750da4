#ifndef INFINI_OPS_OPS_KERNELS_MOE_CPU_SORT_H_
#define INFINI_OPS_OPS_KERNELS_MOE_CPU_SORT_H_

#include <algorithm>

#include "ops/kernels/moe/choices.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::cpu {

template <class Writer>
Status SortByExpert(const Writer& writer) {
  const Choices& choices = writer.choices;
  int counts[kMostExperts + 1], starts[kMostExperts + 1];
  std::fill_n(counts, choices.experts + 1, 0);
  for (int pair = 0; pair < choices.pairs; ++pair)
    ++counts[choices.BucketOf(pair)];
  starts[0] = 0;
  for (int i = 0; i < choices.experts; ++i)
    starts[i + 1] = starts[i] + RoundUp(counts[i], writer.unit);
  writer.Summarize(counts, starts, 0, 1);
  std::fill_n(counts, choices.experts + 1, 0);
  for (int pair = 0; pair < choices.pairs; ++pair) {
    const int bucket = choices.BucketOf(pair);
    writer.Place(pair, bucket, starts[bucket],
                 starts[bucket] + counts[bucket]++);
  }
  return {};
}

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_MOE_CPU_SORT_H_
