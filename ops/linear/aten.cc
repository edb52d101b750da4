#include "ops/kernels/activation/aten.h"
#include "infini/ops/linear.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/gemm/aten.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Linear::Args& args) {
  if (args.activation) {
    const Value sums = SumsOf(args.input, args.weight, args.bias);
    return Write(args.out,
                 Gated(LayerGateOf(args.activation), sums, args.out.size(-1)));
  }
  // torch has no GEMM from one dtype to another that every device runs.
  const auto as_out = [&](const Value& tensor) {
    return As(tensor, args.out.dtype());
  };
  const Value input = as_out(ForBlas(args.input)),
              weight = as_out(ForBlas(args.weight));
  if (!args.bias.defined())
    return Into(args.out, "linear.out", input, weight, Value());
  // Only addmm adds the bias before it rounds.
  const auto rows = [&](const Value& tensor, const Tensor& like) {
    return tensor("reshape", AsMatrix(like));
  };
  Tensor::Shape shape = args.out.shape();
  const Value bias = as_out(args.bias)("expand", shape);
  if (args.weight.rank() == 1) shape.push_back(1);
  const Value sum = rows(bias, {nullptr, shape})(
      "addmm", rows(input, args.input), rows(weight, args.weight)("t"));
  return Write(args.out, sum("view", args.out.shape()));
}

}  // namespace infini::ops::aten
