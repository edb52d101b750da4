// The experts that tokens chose. A pair is a token and one of its choices, and
// has the index `token * k + choice`.

#ifndef INFINI_OPS_OPS_KERNELS_MOE_CHOICES_H_
#define INFINI_OPS_OPS_KERNELS_MOE_CHOICES_H_

#include <cstdint>

#include "infini/ops/aten/value.h"
#include "ops/kernels/moe/limits.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// Each expert has a bucket. One more, the last, has the pairs of none.
struct Choices {
  // `expert_map` may be left out.
  Choices(const Tensor& topk_ids, const Tensor& expert_map, int64_t experts)
      : ids(FlatView2D::Of(topk_ids, 2)),
        map(View1D::Along(expert_map)),
        pairs(topk_ids.numel()),
        experts(experts),
        device(topk_ids.device().index()) {}

  INFINI_OPS_HOST_DEVICE int BucketOf(int pair) const {
    return BucketOfId(IndexAt(ids[pair]));
  }

  INFINI_OPS_HOST_DEVICE int BucketOfId(int64_t id) const {
    if (map.data && IsExpert(id)) id = IndexAt(map, id);
    return IsExpert(id) ? id : experts;
  }

  constexpr bool IsExpert(int64_t id) const { return 0 <= id && id < experts; }

  FlatView2D ids;
  View1D map;
  int pairs;
  int experts;
  int device;
};

inline constexpr int64_t kMostPairs = 1 << 30;

Status CheckChoices(const Tensor& topk_ids, const Tensor& expert_map,
                    int64_t experts);
Status CheckChosenIds(const Tensor& topk_ids, const Tensor& expert_map,
                      int64_t experts);

namespace aten {

// Vectors of int64.
struct SortedChoices {
  SortedChoices(const Tensor& topk_ids, const Tensor& expert_map,
                int64_t experts);

  Value buckets, pairs;  // In their sorted order.
  Value starts;          // Of each bucket, in that order.
  Value counts;          // Of each expert.
};

}  // namespace aten
}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_CHOICES_H_
