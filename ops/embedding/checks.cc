#include <cstdint>

#include "infini/ops/embedding.h"
#include "infini/ops/runtime/checks.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops {

StatusOr<Embedding::Outputs> Embedding::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("weight", args.weight, 2));
  const int64_t rows = args.weight.size(0);
  if (args.padding_idx &&
      (*args.padding_idx < -rows || *args.padding_idx >= rows)) {
    return Failure(StatusCode::kOutOfRange, "`padding_idx` must be from ",
                   -rows, " to ", rows - 1, ", got ", *args.padding_idx);
  }
  if (args.max_norm && !kFloats.contains(args.weight.dtype())) {
    return InvalidType("with `max_norm`, `weight` must have one of the dtypes ",
                       kFloats, "; got ", args.weight.dtype());
  }
  return OutputsOf(args, args.weight.dtype());
}

Status Embedding::CheckValues(const Args& args) {
  return CheckIndexes("input", args.input, 0, args.weight.size(0));
}

}  // namespace infini::ops
