#include "ops/kernels/rope/aten.h"
#include "infini/ops/rotary_embedding.h"
#include "ops/kernels/rope/table.h"

namespace infini::ops::aten {

Status Compose(const RotaryEmbedding::Args& args) {
  const int rank = FirstPositions(args.positions, args.mrope_section).rank();
  const int64_t pairs = args.cos_sin_cache.size(1) / 2;
  if (args.cos_sin_cache.numel() == 0) return {};
  const Rotation rotation = Rotation::Of(
      args.cos_sin_cache, args.positions, args.mrope_section,
      args.mrope_interleaved, args.query.dtype(), !args.is_neox, args.inverse);
  const auto rotate = [&](const Tensor& target) -> Status {
    if (!target.defined()) return {};
    return Update(target, [&](Value heads) {
      if (target.rank() == rank + 1) {
        heads =
            heads("unflatten.int", -1,
                  Integers{target.size(-1) / args.head_size, args.head_size});
      }
      return rotation.Apply(
          heads("narrow", -1, args.rope_dim_offset, 2 * pairs));
    });
  };
  INFINI_OPS_RETURN_IF_ERROR(rotate(args.query));
  return rotate(args.key);
}

}  // namespace infini::ops::aten
