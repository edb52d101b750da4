#include "infini/ops/runtime/checks.h"

#include <algorithm>
#include <optional>
#include <string>

namespace infini::ops {
namespace {

// Returns an index out of range among the dimensions from `dim` on.
std::optional<int64_t> FindStray(const Tensor& indexes, const char* data,
                                 int dim, int64_t low, int64_t high) {
  const bool innermost = dim + 1 >= indexes.rank();
  const int64_t size = indexes.rank() > 0 ? indexes.size(dim) : 1;
  const DataType dtype = indexes.dtype();
  const int64_t stride = size > 1 ? indexes.stride(dim) * SizeOf(dtype) : 0;
  for (int64_t i = 0; i < size; ++i, data += stride) {
    if (innermost) {
      if (const int64_t index = ReadIndex(data, dtype);
          index < low || index >= high)
        return index;
    } else if (auto stray = FindStray(indexes, data, dim + 1, low, high)) {
      return stray;
    }
  }
  return std::nullopt;
}

}  // namespace

Status CheckRank(std::string_view name, const Tensor& tensor, int rank) {
  if (!tensor.defined() || tensor.rank() == rank) return {};
  return InvalidArgument("`", name, "` must have rank ", rank, ", got shape ",
                         tensor.shape());
}

Status CheckMinRank(std::string_view name, const Tensor& tensor, int rank) {
  if (!tensor.defined() || tensor.rank() >= rank) return {};
  return InvalidArgument("`", name, "` must have rank ", rank,
                         " or more, got shape ", tensor.shape());
}

Status CheckShape(std::string_view name, const Tensor& tensor,
                  const Tensor::Shape& shape) {
  if (!tensor.defined() || tensor.shape() == Span<int64_t>(shape)) return {};
  return InvalidArgument("`", name, "` must have shape ", shape, ", got ",
                         tensor.shape());
}

Status CheckDataType(std::string_view name, const Tensor& tensor,
                     DataType dtype) {
  if (!tensor.defined() || tensor.dtype() == dtype) return {};
  return InvalidType("`", name, "` must have dtype ", dtype, ", got ",
                     tensor.dtype());
}

Status CheckAlike(std::string_view name, const Tensor& tensor,
                  const Tensor& model) {
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(name, tensor, model.shape()));
  return CheckDataType(name, tensor, model.dtype());
}

Status CheckChoice(std::string_view name, std::string_view value,
                   std::initializer_list<std::string_view> choices) {
  if (std::count(choices.begin(), choices.end(), value)) return {};
  std::string list;
  for (std::string_view choice : choices) {
    list.append(list.empty() ? "\"" : ", \"").append(choice).append("\"");
  }
  return InvalidArgument("`", name, "` must be one of ", list, "; got \"",
                         value, "\"");
}

Status CheckDim(int64_t dim, int rank) {
  if (-rank <= dim && dim < rank) return {};
  return Failure(StatusCode::kOutOfRange, "`dim` must be from ", -rank, " to ",
                 rank - 1, ", got ", dim);
}

Status CheckIndexes(std::string_view name, const Tensor& indexes, int64_t low,
                    int64_t high) {
  if (!indexes.defined() || !indexes.device().is_cpu() || indexes.numel() == 0)
    return {};
  const auto stray = FindStray(
      indexes, static_cast<const char*>(indexes.data()), 0, low, high);
  if (!stray) return {};
  return Failure(StatusCode::kOutOfRange, "`", name, "` must hold indexes ",
                 *stray < low ? "of at least " : "below ",
                 *stray < low ? low : high, ", got ", *stray);
}

}  // namespace infini::ops
