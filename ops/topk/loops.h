#ifndef INFINI_OPS_OPS_TOPK_LOOPS_H_
#define INFINI_OPS_OPS_TOPK_LOOPS_H_

#include <array>
#include <cstdint>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/topk.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// Of `input`, `values` and `indices`.
inline Loop LoopOverRows(const Topk::Args& args) {
  const auto rows = [&](const Tensor& tensor) {
    const int rank = tensor.rank();
    return rank > 0 ? WithoutDim(tensor, FromStart(args.dim, rank)) : tensor;
  };
  const Tensor tensors[] = {rows(args.input), rows(args.values),
                            rows(args.indices)};
  return Loop(std::array{&tensors[0], &tensors[1], &tensors[2]});
}

// The size of one of those along the rows.
inline int64_t WidthOf(const Tensor& tensor, const Topk::Args& args) {
  return tensor.rank() > 0 ? tensor.size(args.dim) : 1;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_TOPK_LOOPS_H_
