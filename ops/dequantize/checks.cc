#include "infini/ops/dequantize.h"
#include "ops/kernels/packed_weight/packed_weight.h"

namespace infini::ops {

StatusOr<Dequantize::Outputs> Dequantize::Check(const Args& args) {
  const bool is_stack = args.weight.rank() > 4;
  INFINI_OPS_RETURN_IF_ERROR(CheckPacked("weight", args.weight, is_stack));
  const DataType dtype = args.dtype.value_or(
      args.out.defined() ? args.out.dtype() : DataType::kFloat32);
  if (!kDataTypes.contains(dtype))
    return InvalidType("`dtype` must be one of ", kDataTypes, "; got ", dtype);
  const PackedWeight w = PackedWeight::Of(args.weight);
  return Outputs{TensorSpec{is_stack ? Tensor::Shape{w.experts, w.n, w.k()}
                                     : Tensor::Shape{w.n, w.k()},
                            dtype}};
}

}  // namespace infini::ops
