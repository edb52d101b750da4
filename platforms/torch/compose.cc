#include "platforms/torch/compose.h"

namespace infini::ops::aten {

#define INFINI_OPS_DEFINE(symbol, name)                             \
  Value operator symbol(const Value& a, const Value& b) {           \
    return a(b.get<Scalar>() ? name ".Scalar" : name ".Tensor", b); \
  }

INFINI_OPS_DEFINE(+, "add")
INFINI_OPS_DEFINE(-, "sub")
INFINI_OPS_DEFINE(*, "mul")
INFINI_OPS_DEFINE(/, "div")
INFINI_OPS_DEFINE(%, "remainder")
INFINI_OPS_DEFINE(&, "bitwise_and")
INFINI_OPS_DEFINE(|, "bitwise_or")
INFINI_OPS_DEFINE(^, "bitwise_xor")
INFINI_OPS_DEFINE(==, "eq")
INFINI_OPS_DEFINE(<, "lt")
INFINI_OPS_DEFINE(<=, "le")
INFINI_OPS_DEFINE(>, "gt")
INFINI_OPS_DEFINE(>=, "ge")

#undef INFINI_OPS_DEFINE

Value operator~(const Value& a) { return a("bitwise_not"); }

Value Where(const Value& condition, const Value& then, const Value& otherwise) {
  if (otherwise.get<Scalar>())
    return then("masked_fill.Scalar", ~condition, otherwise);
  return condition("where.self", then, otherwise);
}

Value As(const Value& tensor, DataType dtype) {
  return tensor("to.dtype", dtype);
}

DataType WideType(DataType dtype) {
  if (dtype == DataType::kBool || dtype == DataType::kFloat64) return dtype;
  return IsFloat(dtype) ? DataType::kFloat32 : DataType::kInt64;
}

Value Wide(const Tensor& tensor) {
  return As(tensor, WideType(tensor.dtype()));
}

// Matrices that repeat are copied once.
static Value CopyUnless(bool fits, const Tensor& tensor) {
  if (fits || tensor.device().is_cpu()) return tensor;
  Tensor::Shape shape = tensor.shape();
  Value distinct = tensor;
  for (int dim = 0; dim < tensor.rank() - 2; ++dim) {
    if (tensor.stride(dim) == 0 && shape[dim] > 1)
      distinct = distinct("narrow", dim, 0, shape[dim] = 1);
  }
  return Call("new_empty", distinct, shape)("copy_", distinct)("expand",
                                                               tensor.shape());
}

Value ForBlas(const Tensor& tensor) {
  bool fits = true;
  for (const int64_t stride : tensor.strides()) fits &= stride < INT32_MAX;
  return CopyUnless(fits, tensor);
}

Value InPacks(const Tensor& tensor) {
  int64_t offsets = reinterpret_cast<intptr_t>(tensor.data());
  const Tensor dense(nullptr, tensor.shape());
  if (tensor.strides() == dense.strides())
    return CopyUnless(offsets % 16 == 0, tensor);
  for (int dim = 0; dim < tensor.rank() - 1; ++dim)
    offsets |= tensor.stride(dim) * SizeOf(tensor.dtype());
  return CopyUnless(tensor.stride(-1) == 1 && offsets % 16 == 0, tensor);
}

Value Bits(const Value& tensor, DataType dtype) {
  for (const DataType bits :
       {DataType::kInt8, DataType::kInt16, DataType::kInt32}) {
    if (SizeOf(bits) == SizeOf(dtype)) return tensor("view.dtype", bits);
  }
  return tensor("view.dtype", DataType::kInt64);
}

Value Range(int64_t count, const Value& like) {
  return Call("arange.out", count,
              like("new_empty", Integers{count}, DataType::kInt64));
}

// A row that is not wanted repeats the write of the first that is. If none is,
// all write back what is there.
Status PutRows(const Tensor& table, int64_t count, const Value::List& places,
               const Value& is_wanted, const Value& rows) {
  if (table.numel() == 0 || count == 0) return {};
  const Value first = As(is_wanted, DataType::kInt32)("argmax");
  const Value source = Where(is_wanted, Range(count, first), first);
  Value::List indexes;
  for (const Value& place : places)
    indexes.push_back(place.is_given() ? place("index_select", 0, source)
                                       : std::nullopt);
  return Update(table, [&](const Value& tensor) {
    const Value bits = Bits(tensor, table.dtype());
    const Value values = Where(
        is_wanted("any"), Bits(rows, table.dtype())("index_select", 0, source),
        bits("index.Tensor", indexes));
    return bits("index_put_", indexes, values).status();
  });
}

}  // namespace infini::ops::aten
