#ifndef INFINI_OPS_OPS_MOE_SUM_TERMS_H_
#define INFINI_OPS_OPS_MOE_SUM_TERMS_H_

#include <cstdint>

#include "infini/ops/moe_sum.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

struct Terms {
  Terms() = default;
  explicit Terms(const MoeSum::Args& args)
      : input(View2D::Of(args.input)),
        output(View2D::Of(args.output)),
        ids(View2D::Of(args.topk_ids)),
        map(View1D::Along(args.expert_map)),
        map_size(args.expert_map.defined() ? args.expert_map.size(0) : -1),
        term_stride(ByteStride(args.input, 1)),
        tokens(args.input.size(0)),
        count(args.input.size(1)),
        width(args.input.size(2)) {}

  // Takes where a token's ids start.
  INFINI_OPS_HOST_DEVICE bool Counts(const char* own_ids, int64_t term) const {
    if (!ids.first.data) return true;
    const int64_t id =
        IndexAt(own_ids + term * ids.first.stride, ids.first.dtype);
    if (id < 0 || map_size < 0) return id >= 0;
    return id < map_size && IndexAt(map, id) >= 0;
  }

  constexpr View1D At(int64_t token, int64_t term) const {
    return View2D{input[token], term_stride}[term];
  }

  View2D input, output, ids;
  View1D map;
  int64_t map_size;  // -1 if there is no map.
  int64_t term_stride, tokens, count, width;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MOE_SUM_TERMS_H_
