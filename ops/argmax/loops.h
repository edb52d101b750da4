#ifndef INFINI_OPS_OPS_ARGMAX_LOOPS_H_
#define INFINI_OPS_OPS_ARGMAX_LOOPS_H_

#include <array>

#include "infini/ops/argmax.h"
#include "infini/ops/runtime/checks.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/views.h"

namespace infini::ops {

inline bool SearchesAll(const Argmax::Args& args) {
  return !args.dim || args.input.rank() == 0;
}

// Of `out` and `input`.
inline Loop LoopOverRows(const Argmax::Args& args) {
  if (SearchesAll(args)) return Loop(std::array{&args.out});
  const int dim = FromStart(*args.dim, args.input.rank());
  const Tensor out = args.keepdim ? WithoutDim(args.out, dim) : args.out;
  const Tensor input = WithoutDim(args.input, dim);
  return Loop(std::array{&out, &input});
}

// Of the indexes, as the offsets of dense bytes, and of `input`.
inline Loop LoopAlongRow(const Argmax::Args& args) {
  const Tensor& input = args.input;
  const Tensor row =
      SearchesAll(args)
          ? input
          : Tensor(nullptr, {input.size(*args.dim)}, input.dtype(),
                   input.device(), {input.stride(*args.dim)});
  const Tensor indexes(nullptr, row.shape(), DataType::kUInt8);
  return Loop(std::array{&indexes, &row});
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_ARGMAX_LOOPS_H_
