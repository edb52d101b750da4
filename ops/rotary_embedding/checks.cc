#include <cstdint>
#include <string_view>

#include "infini/ops/rotary_embedding.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/rope/checks.h"
#include "ops/kernels/rope/table.h"

namespace infini::ops {

namespace {

Status CheckHeads(std::string_view name, const Tensor& tensor,
                  const Tensor& positions, int64_t head_size) {
  if (!tensor.defined()) return {};
  const int more = tensor.rank() - positions.rank();
  const bool has_heads = more == 1 ? tensor.size(-1) % head_size == 0
                                   : more == 2 && tensor.size(-1) == head_size;
  if (has_heads && Span<int64_t>(tensor.shape().data(), positions.rank()) ==
                       positions.shape())
    return {};
  return InvalidArgument("`", name, "` must have the shape of `positions`, ",
                         positions.shape(), ", and then [heads * ", head_size,
                         "] or [heads, ", head_size, "]; got ", tensor.shape());
}

}  // namespace

StatusOr<RotaryEmbedding::Outputs> RotaryEmbedding::Check(const Args& args) {
  if (args.head_size < 1)
    return InvalidArgument("`head_size` must be positive, got ",
                           args.head_size);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckCosSinCache(args.cos_sin_cache, args.head_size));
  INFINI_OPS_RETURN_IF_ERROR(CheckMrope("positions", args.positions,
                                        args.cos_sin_cache, args.mrope_section,
                                        args.mrope_interleaved));
  const Tensor tokens = FirstPositions(args.positions, args.mrope_section);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckHeads("query", args.query, tokens, args.head_size));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckHeads("key", args.key, tokens, args.head_size));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("key", args.key, args.query.dtype()));
  const int64_t rot_dim = args.cos_sin_cache.size(1);
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "rope_dim_offset", args.rope_dim_offset, 0, args.head_size - rot_dim));
  return Outputs{};
}

Status RotaryEmbedding::CheckValues(const Args& args) {
  return CheckIndexes("positions", args.positions, 0,
                      args.cos_sin_cache.size(0));
}

}  // namespace infini::ops
