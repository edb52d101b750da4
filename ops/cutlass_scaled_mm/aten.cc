#include "infini/ops/cutlass_scaled_mm.h"
#include "ops/cutlass_scaled_mm/scales.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const CutlassScaledMm::Args& args) {
  if (args.out.numel() == 0) return {};
  const auto shaped = [](const Value& tensor, int64_t rows, int64_t columns) {
    return tensor("reshape", Integers{rows, columns});
  };
  const Value a = shaped(As(args.a, DataType::kFloat32),
                         args.out.numel() / args.b.size(1), args.b.size(0));
  const Value b = As(args.b, DataType::kFloat32);
  const auto with_block_scales = [&] {
    const auto spread = [&](const Value& scales, int dim, int64_t size) {
      return scales("repeat_interleave.self_int", BlockScales::kSide, dim)(
          "narrow", dim, 0, size);
    };
    const int64_t k = args.b.size(0), n = args.b.size(1);
    return (a * spread(shaped(args.scale_a, -1, args.scale_b.size(0)), 1, k))(
        "mm", b * spread(spread(args.scale_b, 0, k), 1, n));
  };
  Value out = HasBlockScales(args)
                  ? with_block_scales()
                  : a("mm", b) * shaped(args.scale_a, args.scale_a.numel(), 1) *
                        shaped(args.scale_b, 1, args.scale_b.numel());
  if (args.bias.defined()) out = out + Wide(args.bias);
  return Write(args.out, out("reshape", args.out.shape()));
}

}  // namespace infini::ops::aten
