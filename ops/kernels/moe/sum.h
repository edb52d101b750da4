#ifndef INFINI_OPS_OPS_KERNELS_MOE_SUM_H_
#define INFINI_OPS_OPS_KERNELS_MOE_SUM_H_

#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// Each token's k results, of which only those of an expert are read and summed.
struct Terms {
  Terms() = default;

  // `topk_ids` and `expert_map` may be left out.
  Terms(const Tensor& input, const Tensor& topk_ids, const Tensor& expert_map,
        const Tensor& output, int64_t experts = INT64_MAX)
      : input(View2D::Of(input)),
        output(View2D::Of(output)),
        ids(View2D::Of(topk_ids)),
        map(View1D::Along(expert_map)),
        map_size(expert_map.defined() ? expert_map.size(0) : -1),
        experts(experts),
        term_stride(ByteStride(input, 1)),
        tokens(input.size(0)),
        count(input.size(1)),
        width(input.size(2)),
        device(output.device().index()) {}

  // Takes where a token's ids start.
  INFINI_OPS_HOST_DEVICE bool Counts(const char* own_ids, int64_t term) const {
    if (!ids.first.data) return true;
    int64_t id = IndexAt(own_ids + term * ids.first.stride, ids.first.dtype);
    if (id >= 0 && map_size >= 0) id = id < map_size ? IndexAt(map, id) : -1;
    return id >= 0 && id < experts;
  }

  constexpr View1D At(int64_t token, int64_t term) const {
    return View2D{input[token], term_stride}[term];
  }

  View2D input, output, ids;
  View1D map;
  int64_t map_size;  // -1 if there is no map.
  int64_t experts, term_stride, tokens, count, width;
  int device;
};

namespace cpu {
Status SumChoices(const Terms& terms);
}  // namespace cpu

namespace gpu {
Status SumChoices(const Terms& terms);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_SUM_H_
