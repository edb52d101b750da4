#include "ops/kernels/packed_weight/aten.h"
#include "infini/ops/dequantize.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const Dequantize::Args& args) {
  if (args.out.numel() == 0) return {};
  const PackedWeight weight = PackedWeight::Of(args.weight);
  if (args.out.rank() == 2)
    return Write(args.out, Dequantized(weight, args.weight));
  Value::List matrices;
  for (int64_t expert = 0; expert < weight.experts; ++expert)
    matrices.push_back(
        Dequantized(weight, Call("select.int", args.weight, 0, expert)));
  return Write(args.out, Call("stack", matrices));
}

}  // namespace infini::ops::aten
