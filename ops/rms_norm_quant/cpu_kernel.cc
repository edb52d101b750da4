#include <array>
#include <cstdint>

#include "infini/ops/rms_norm_quant.h"
#include "ops/kernels/norm/staged-inl.h"
#include "ops/kernels/quantization/cpu/staged-inl.h"
#include "ops/kernels/quantization/fused.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype>
class QuantizedNorm {
  using T = Element<kDtype>;

 public:
  static constexpr int kLines = 4;

  static auto Operands(const RmsNormQuant::Args& args) {
    return std::array{&args.input, &args.residual, &args.out, &args.scale_out,
                      &args.scale};
  }

  QuantizedNorm(const RmsNormQuant::Args& args, Staging staging)
      : width_(args.input.size(-1)),
        eps_(args.epsilon),
        has_residual_(args.residual.defined()),
        quantizer_(FusedQuantizationOf(args)),
        weight_(
            WeightsOf(args.weight, width_, args.zero_centered_weight, staging)),
        results_(staging.Line()),
        spare_{staging.Line(), staging.Line()} {}

  HWY_INLINE void operator()(const View1D* row) const {
    const T* x = StagedRow<kDtype>(row[0], width_, spare_[0]).Read();
    if (has_residual_) {
      const StagedRow<kDtype> residual(row[1], width_, spare_[1]);
      Transform(Plus(), width_, Stores::kCached, residual.data(), x,
                residual.Read());
      residual.WriteBack();
      x = residual.data();
    }
    const Floats scale = InverseRms(SumOfSquares(x, width_), width_, eps_);
    Transform([=](Floats v, Floats weight)
                  INFINI_OPS_INLINE_LAMBDA { return v * scale * weight; },
              width_, Stores::kCached, results_, x, weight_);
    quantizer_.Write(results_, row + 2);
  }

 private:
  int64_t width_;
  float eps_;
  bool has_residual_;
  GroupQuantizer quantizer_;
  const float* weight_;
  float *results_, *spare_[2];
};

using RmsNormQuantKernel = StagedKernel<RmsNormQuant, QuantizedNorm>;

INFINI_OPS_END_KERNEL
