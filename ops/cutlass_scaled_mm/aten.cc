#include "infini/ops/cutlass_scaled_mm.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const CutlassScaledMm::Args& args) {
  if (args.out.numel() == 0) return {};
  const auto shaped = [](const Value& tensor, int64_t rows, int64_t columns) {
    return tensor("reshape", Integers{rows, columns});
  };
  const Value a = shaped(As(args.a, DataType::kFloat32),
                         args.out.numel() / args.b.size(1), args.b.size(0));
  Value out = a("mm", As(args.b, DataType::kFloat32)) *
              shaped(args.scale_a, args.scale_a.numel(), 1) *
              shaped(args.scale_b, 1, args.scale_b.numel());
  if (args.bias.defined()) out = out + Wide(args.bias);
  return Write(args.out, out("reshape", args.out.shape()));
}

}  // namespace infini::ops::aten
