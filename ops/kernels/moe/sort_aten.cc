#include "ops/kernels/moe/choices.h"
#include "platforms/torch/compose.h"

namespace infini::ops {

aten::SortedChoices::SortedChoices(const Tensor& topk_ids,
                                   const Tensor& expert_map, int64_t experts) {
  const auto bucket_of = [&](const Value& ids) {
    return Where((ids >= 0) & (ids < experts), ids, experts);
  };
  Value ids = bucket_of(Wide(topk_ids)("flatten.using_ints"));
  if (expert_map.defined()) {
    ids = bucket_of(Wide(expert_map))("constant_pad_nd", Integers{0, 1},
                                      experts)("index_select", 0, ids);
  }
  const Value sorted = ids("sort.stable", true);
  buckets = sorted[0];
  pairs = sorted[1];
  starts = buckets("searchsorted.Tensor", Range(experts + 1, ids));
  counts = starts("diff");
}

}  // namespace infini::ops
