// The whole kernel of an operator that only quantizes.

#if defined(INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#undef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#else
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#endif

#include "infini/ops/runtime/kernel.h"
#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

struct IdentityProgram : RowProgram {
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    row.Write([](V x) { return x; });
  }
};

// `kCallOf(args)` gives a call's tensors.
template <class Op, auto kCallOf, DataType kDtype>
class QuantizeKernel final : public Kernel<Op> {
 public:
  explicit QuantizeKernel(const typename Op::Args& args)
      : rows_(Operands(kCallOf(args))) {}

  Status Run(const typename Op::Args& args) const override {
    return rows_({}, Operands(kCallOf(args)));
  }

 private:
  using Rows = Rowwise<IdentityProgram, Op::kDataTypes, LoadInput,
                       StoreQuantized<kDtype>>;

  static typename Rows::Operands Operands(const Quantization& call) {
    return {call.out,    call.input,
            kNoTensor,   kNoTensor,
            /*load=*/{}, {call.scale_out, call.scale, call.scale_ub}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
