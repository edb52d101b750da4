#include <functional>
#include <numeric>

#include "infini/ops/cutlass_scaled_mm.h"
#include "infini/ops/runtime/checks.h"
#include "ops/cutlass_scaled_mm/scales.h"

namespace infini::ops {
namespace {

// Checks that `tensor` has one of two shapes, or is a vector of as many values.
Status CheckLine(std::string_view name, const Tensor& tensor,
                 const Tensor::Shape& shape, const Tensor::Shape& other,
                 bool takes_one) {
  const Tensor::Shape found = tensor.shape(), vector = {other[0] * other[1]};
  if (!tensor.defined() || (takes_one && tensor.numel() == 1) ||
      found == shape || found == other || found == vector)
    return {};
  const char* const must =
      takes_one ? "` must be one value, or have shape " : "` must have shape ";
  return shape == other ? InvalidArgument("`", name, must, shape, " or ",
                                          vector, ", got ", found)
                        : InvalidArgument("`", name, must, shape, ", ", other,
                                          " or ", vector, ", got ", found);
}

Status CheckScales(const CutlassScaledMm::Args& args) {
  Tensor::Shape shape = args.a.shape();
  shape.back() = 1;
  const int64_t rows = std::accumulate(shape.begin(), shape.end(), int64_t{1},
                                       std::multiplies());
  const int64_t columns = args.b.size(1);
  if (!HasBlockScales(args)) {
    const Status status =
        CheckLine("scale_b", args.scale_b, {1, columns}, {columns, 1}, true);
    if (!status.ok() && IsFloat(args.b.dtype())) {
      return InvalidArgument(status.message(), "; block scales have shape ",
                             BlocksOf(args.b));
    }
    INFINI_OPS_RETURN_IF_ERROR(status);
    return CheckLine("scale_a", args.scale_a, shape, {rows, 1}, true);
  }
  if (!IsFloat(args.a.dtype()))
    return InvalidType("block scales need float8, got `a` of ", args.a.dtype());
  shape.back() = args.scale_b.size(0);
  const Tensor::Shape found = args.scale_a.shape(), flat = {rows, shape.back()};
  if (found == shape || found == flat) return {};
  return InvalidArgument("with block scales, `scale_a` must have shape ", shape,
                         ", got ", found);
}

StatusOr<DataType> DataTypeOf(const CutlassScaledMm::Args& args) {
  if (!args.out_dtype) {
    if (args.bias.defined()) return args.bias.dtype();
    if (args.out.defined()) return args.out.dtype();
    return InvalidType(
        "`out_dtype` is missing, and no `out` or `bias` shows it");
  }
  if (CutlassScaledMm::kDataTypes.contains(*args.out_dtype))
    return *args.out_dtype;
  return InvalidType("`out_dtype` must be one of ", CutlassScaledMm::kDataTypes,
                     "; got ", *args.out_dtype);
}

}  // namespace

StatusOr<CutlassScaledMm::Outputs> CutlassScaledMm::Check(const Args& args) {
  const Tensor &a = args.a, &b = args.b;
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("a", a, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("b", b, 2));
  const int64_t columns = b.size(1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("b", b, {a.size(-1), columns}));
  if (IsFloat(a.dtype()) != IsFloat(b.dtype()))
    return CheckDataType("b", b, a.dtype());
  INFINI_OPS_RETURN_IF_ERROR(CheckScales(args));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckLine("bias", args.bias, {1, columns}, {1, columns}, false));
  INFINI_OPS_ASSIGN_OR_RETURN(dtype, DataTypeOf(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("bias", args.bias, dtype));
  return OutputsOf(args, dtype);
}

}  // namespace infini::ops
