#include <optional>

#include "infini/ops/gemm.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const Gemm::Args& args) {
  const bool is_batch = args.y.rank() == 3;
  const auto factor = [&](const Tensor& tensor,
                          std::optional<int64_t> transpose) {
    const Value matrix =
        transpose.value_or(0) ? ForBlas(tensor)("mT") : ForBlas(tensor);
    return is_batch ? matrix("expand", Integers{args.y.size(0), -1, -1})
                    : matrix;
  };
  const double alpha = args.alpha.value_or(1);
  const double beta = args.c.defined() ? args.beta.value_or(1) : 0;
  const Value c =
      beta != 0 ? Value(args.c) : Call("new_zeros", args.y, Integers());
  if (alpha == 0) return Write(args.y, As(c, WideType(args.y.dtype())) * beta);
  return Write(args.y,
               c(is_batch ? "baddbmm" : "addmm", factor(args.a, args.trans_a),
                 factor(args.b, args.trans_b), beta, alpha));
}

}  // namespace infini::ops::aten
