#include "platforms/torch/arithmetic.h"

#include "platforms/portable/float8.h"

namespace infini::ops::aten {

Value Saturated(const Value& tensor, DataType float8) {
  const double largest = Float8Format::Saturating(float8).limit;
  return As(As(tensor, DataType::kFloat32)("clamp", -largest, largest), float8);
}

bool AreAlike(const Operand& a, const Operand& b, const Tensor& out) {
  const DataType dtype = out.dtype();
  return !a.is_number() && !b.is_number() && a.tensor().dtype() == dtype &&
         b.tensor().dtype() == dtype &&
         (!IsUnsigned(dtype) || SizeOf(dtype) == 1);
}

// As in torch, a number or a 0-d tensor is not rounded to a half type first.
Value Widened(const Operand& operand, DataType dtype) {
  const Tensor& tensor = operand.tensor();
  return As(tensor.rank() == 0 ? Value(tensor) : As(tensor, dtype),
            WideType(dtype));
}

Status Convert(const Tensor& source, const Tensor& out) {
  const DataType dtype = out.dtype();
  Value values = source;
  if (dtype == DataType::kFloat8E4M3 && source.dtype() != dtype)
    values = Saturated(values, dtype);
  if (source.numel() != 1) return Write(out, values);
  // Unlike a copy from the CPU, this does not wait for the device.
  const Value bits =
      Bits(As(values("reshape", Integers()), dtype), dtype)("clone");
  return Update(out, [&](const Value& tensor) {
    return Bits(tensor, dtype)("fill_.Tensor", bits).status();
  });
}

Integers AsMatrix(const Tensor& tensor) {
  int64_t rows = 1;
  for (int dim = 0; dim < tensor.rank() - 1; ++dim) rows *= tensor.size(dim);
  return {rows, tensor.size(-1)};
}

}  // namespace infini::ops::aten
