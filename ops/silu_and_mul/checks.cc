#include "infini/ops/runtime/checks.h"
#include "infini/ops/silu_and_mul.h"

namespace infini::ops {

StatusOr<SiluAndMul::Outputs> SiluAndMul::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", args.input, 1));
  if (args.input.size(-1) % 2 != 0) {
    return InvalidArgument(
        "`input` must have an even last dimension, got shape ",
        args.input.shape());
  }
  TensorSpec out{args.input.shape(), args.input.dtype()};
  out.shape.back() /= 2;
  return Outputs{out};
}

}  // namespace infini::ops
