#include <vector>

#include "infini/ops/pack_weight.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/packed_weight/packed_weight.h"
#include "ops/pack_weight/formats.h"

namespace infini::ops {
namespace {

// What the caller says of the matrix must be what its tensors show.
Status CheckStatements(const PackWeight::Args& args, const Checkpoint& c) {
  if (args.bits.value_or(c.layout.bits) != c.layout.bits) {
    return InvalidArgument("`bits` must be ", c.layout.bits,
                           " for these tensors, got ", *args.bits);
  }
  const int64_t size = args.group_size.value_or(c.group_size);
  if (c.k > 0 &&
      std::min(size == -1 ? c.k : size, c.k) != std::min(c.group_size, c.k)) {
    return InvalidArgument("`group_size` must be ", c.group_size,
                           " for these tensors, got ", size);
  }
  const Integers& shape = args.weight_shape;
  if (shape.empty() || (shape.size() > 1 && shape[shape.size() - 2] == c.n &&
                        shape.back() == c.k))
    return {};
  return InvalidArgument("`weight_shape` must be (", c.n, ", ", c.k,
                         ") for these tensors, got ", Span<int64_t>(shape));
}

}  // namespace

StatusOr<PackWeight::Outputs> PackWeight::Check(const Args& args) {
  const int64_t bits = args.bits.value_or(4);
  if (args.format.substr(0, 1) != "q" && bits != 4 && bits != 8)
    return InvalidArgument("`bits` must be 4 or 8, got ", bits);
  StoredTensors tensors(args);
  INFINI_OPS_ASSIGN_OR_RETURN(c, formats::Read(tensors));
  INFINI_OPS_RETURN_IF_ERROR(CheckStatements(args, c));
  if (c.k > INT32_MAX)
    return InvalidArgument("a row must have under 2^31 weights, got ", c.k);
  const Tensor::Shape shape = tensors.Stacked(
      PackedWeight::ShapeOf(c.PackedLayout(), c.n, c.k, c.is_reordered));
  if (args.out.shape() == Span<int64_t>(shape))
    INFINI_OPS_RETURN_IF_ERROR(CheckPacked("out", args.out, shape.size() == 5));
  return Outputs{TensorSpec{shape, DataType::kUInt8}};
}

Status PackWeight::CheckValues(const Args& args) {
  const std::string_view name = args.g_idx.defined() ? "g_idx" : "weight_g_idx";
  StoredTensors tensors(args);
  const Tensor& groups = tensors[name];
  if (!groups.defined() || !groups.device().is_cpu() || groups.numel() == 0)
    return {};
  INFINI_OPS_ASSIGN_OR_RETURN(c, formats::Read(tensors));
  INFINI_OPS_RETURN_IF_ERROR(CheckIndexes(name, groups, 0, c.groups));
  for (int64_t expert = 0; expert < groups.numel() / c.k; ++expert) {
    std::vector<int64_t> sizes(c.groups);
    for (int64_t column = 0; column < c.k; ++column)
      ++sizes[c.GroupOf(expert, column)];
    for (const int64_t size : sizes) {
      if (size % c.PackedLayout().depth == 0) continue;
      return InvalidArgument("`", name, "` must give each group ", c.group_size,
                             " columns, got one with ", size);
    }
  }
  return {};
}

}  // namespace infini::ops
