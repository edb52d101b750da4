// The whole kernel of an operator that only quantizes.

#if defined(INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#undef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#else
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
#endif

#include <cstddef>
#include <optional>

#include "infini/ops/runtime/kernel.h"
#include "ops/kernels/quantization/store_quantized.h"
#include "ops/kernels/quantization/tensor_scale.h"

INFINI_OPS_BEGIN_KERNEL

// `kCallOf(args)` gives a call's tensors.
template <class Op, auto kCallOf, DataType kDtype>
class QuantizeKernel final : public Kernel<Op> {
 public:
  explicit QuantizeKernel(const typename Op::Args& args)
      : rows_(Operands(kCallOf(args), OfRows(kCallOf(args)))) {
    if constexpr (kHasTensorScale) {
      const Quantization call = kCallOf(args);
      if (call.is_per_tensor) tensor_scale_.emplace(call, OfRows(call));
    }
  }

  Status Run(const typename Op::Args& args) const override {
    const Quantization call = kCallOf(args);
    if constexpr (kHasTensorScale) {
      if (call.is_per_tensor) return RunPerTensor(call);
    }
    return rows_({}, Operands(call, kNoTensor));
  }

  size_t WorkspaceSize(const typename Op::Args& args) const override {
    const Quantization call = kCallOf(args);
    return call.is_per_tensor ? WorkspaceForScratch(ScratchBytes(call)) : 0;
  }

 private:
  using Rows = Rowwise<IdentityProgram, Op::kDataTypes, LoadInput,
                       StoreQuantized<kDtype>>;

  static constexpr bool kHasTensorScale = kDtype == DataType::kFloat8E4M3;

  // A float for each row, in scratch memory.
  static Tensor OfRows(const Quantization& call, char* memory = nullptr) {
    Tensor::Shape shape = call.input.shape();
    shape.back() = 1;
    return {static_cast<void*>(memory), shape, DataType::kFloat32,
            call.input.device()};
  }

  static size_t ScratchBytes(const Quantization& call) {
    return OfRows(call).numel() * sizeof(float);
  }

  // A tensor's scale is a given one by now, and `of_rows` takes its copies.
  static typename Rows::Operands Operands(const Quantization& call,
                                          const Tensor& of_rows) {
    const Tensor& scale_out = call.is_per_tensor ? of_rows : call.scale_out;
    const Tensor& scale = call.is_per_tensor ? call.scale_out : call.scale;
    return {call.out,  call.input,  kNoTensor,
            kNoTensor, /*load=*/{}, {scale_out, scale, call.scale_ub}};
  }

  Status RunPerTensor(const Quantization& call) const {
    return WithScratch(
        call.input.device(), ScratchBytes(call), [&](char* memory) -> Status {
          const Tensor of_rows = OfRows(call, memory);
          INFINI_OPS_RETURN_IF_ERROR((*tensor_scale_)(call, of_rows));
          return rows_({}, Operands(call, of_rows));
        });
  }

  Rows rows_;
  std::optional<TensorScale<Op::kDataTypes>> tensor_scale_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZE_KERNEL_H_
