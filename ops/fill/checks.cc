#include <cmath>
#include <cstdint>
#include <limits>

#include "infini/ops/fill.h"
#include "infini/ops/runtime/checks.h"

namespace infini::ops {

namespace {

double LargestFloat(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat8E4M3:
      return 448;
    case DataType::kFloat8E5M2:
      return 57344;
    case DataType::kFloat16:
      return 65504;
    case DataType::kBFloat16:
      return 0x1.FEp127;
    case DataType::kFloat32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

// As in PyTorch, a negative integer may wrap into an unsigned dtype.
bool Holds(DataType dtype, Scalar number) {
  const double real = number.AsDouble();
  if (dtype == DataType::kBool) return true;
  if (IsFloat(dtype)) {
    return std::isinf(real) ? dtype != DataType::kFloat8E4M3
                            : !(std::abs(real) > LargestFloat(dtype));
  }
  const int bits = 8 * SizeOf(dtype) - !IsUnsigned(dtype);
  const uint64_t most = ~uint64_t{0} >> (64 - bits);
  if (number.dtype() == DataType::kFloat64) {
    const double end = std::ldexp(1, bits);
    return real >= (IsUnsigned(dtype) ? 0 : -end) && real < end && real <= most;
  }
  const uint64_t integer = number.AsInteger();
  return real < 0 ? -integer <= most + !IsUnsigned(dtype) : integer <= most;
}

}  // namespace

StatusOr<Fill::Outputs> Fill::Check(const Args& args) {
  if (const Tensor& value = args.value.tensor(); value.numel() != 1) {
    return InvalidArgument("`value` must have one element, got shape ",
                           value.shape());
  }
  return Outputs{Like(args.input)};
}

Status Fill::CheckValues(const Args& args) {
  if (!args.value.is_number() || Holds(args.input.dtype(), args.value.number()))
    return {};
  return InvalidArgument("`value` must fit in ", args.input.dtype(), ", got ",
                         args.value.number().AsDouble());
}

}  // namespace infini::ops
