#include "infini/ops/runtime/promotion.h"

#include <algorithm>
#include <utility>

#include "infini/ops/runtime/shapes.h"

namespace infini::ops {
namespace {

int KindOf(DataType dtype) {
  return dtype == DataType::kBool ? 0 : IsFloat(dtype) ? 2 : 1;
}

int PriorityOf(const Operand& operand) {
  return operand.is_number() ? 0 : operand.tensor().rank() == 0 ? 1 : 2;
}

// A number stands for the default dtype of its kind.
DataType TypeOf(const Operand& operand) {
  const DataType dtype = operand.tensor().dtype();
  if (!operand.is_number() || dtype == DataType::kBool) return dtype;
  return IsFloat(dtype) ? DataType::kFloat32 : DataType::kInt64;
}

}  // namespace

StatusOr<DataType> Promote(DataType a, DataType b) {
  if (a == b) return a;
  if (!IsFloat8(a) && !IsFloat8(b)) {
    if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
    if (SizeOf(a) > SizeOf(b)) std::swap(a, b);
    if (IsFloat(a)) return SizeOf(a) == SizeOf(b) ? DataType::kFloat32 : b;
    if (IsUnsigned(a) == IsUnsigned(b)) return b;
    if (IsUnsigned(a) && SizeOf(a) < SizeOf(b)) return b;
    if (SizeOf(b) == 1) return DataType::kInt16;
    if (SizeOf(b) == 2) return DataType::kInt32;
    if (SizeOf(b) == 4) return DataType::kInt64;
  }
  return InvalidType("the inputs must have a common dtype, got ", a, " and ",
                     b);
}

bool CanCast(DataType from, DataType to) { return KindOf(from) <= KindOf(to); }

StatusOr<DataType> ResultType(const Operand& input, const Operand& other) {
  const DataType a = TypeOf(input);
  const DataType b = TypeOf(other);
  if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
  if (PriorityOf(input) == PriorityOf(other)) return Promote(a, b);
  return PriorityOf(input) > PriorityOf(other) ? a : b;
}

bool CanBroadcast(Span<int64_t> a, Span<int64_t> b) {
  for (size_t i = a.size(), j = b.size(); i-- > 0 && j-- > 0;) {
    if (a[i] != b[j] && a[i] != 1 && b[j] != 1) return false;
  }
  return true;
}

std::optional<Tensor::Shape> Broadcast(Span<int64_t> a, Span<int64_t> b) {
  if (!CanBroadcast(a, b)) return std::nullopt;
  return shapes::Broadcast(a, b);
}

Status CheckBroadcasts(std::string_view name, const Tensor& tensor,
                       const Tensor::Shape& shape) {
  if (Broadcast(tensor.shape(), shape) == shape) return {};
  return InvalidArgument("`", name, "` must broadcast to ", shape,
                         ", got shape ", tensor.shape());
}

StatusOr<DataType> CheckOperands(const Operand& input, const Operand& other) {
  INFINI_OPS_ASSIGN_OR_RETURN(dtype, ResultType(input, other));
  const Span<int64_t> a = input.tensor().shape(), b = other.tensor().shape();
  if (CanBroadcast(a, b)) return dtype;
  return InvalidArgument(
      "`input` and `other` must broadcast together, got shapes ", a, " and ",
      b);
}

}  // namespace infini::ops
