#include "infini/ops/dequantize.h"
#include "ops/kernels/packed_weight/dequantization.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

inline Dequantization DequantizationOf(const Dequantize::Args& args) {
  const Tensor& out = args.out;
  return {PackedWeight::Of(args.weight),
          /*first_row=*/0,
          out.size(-2),
          {View1D::Along(out), ByteStride(out, out.rank() - 2)},
          out.rank() == 3 ? ByteStride(out, 0) : 0,
          out.device().index()};
}

using DequantizeKernel =
    StatedKernel<Dequantize, DequantizationOf, DequantizeRows>;

INFINI_OPS_END_KERNEL
