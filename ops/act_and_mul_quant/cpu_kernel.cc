#include <algorithm>
#include <array>
#include <cstdint>

#include "infini/ops/act_and_mul_quant.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/quantization/cpu/staged-inl.h"
#include "ops/kernels/quantization/fused.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype>
class QuantizedActivation {
  using T = Element<kDtype>;

 public:
  static constexpr int kLines = 2;

  static auto Operands(const ActAndMulQuant::Args& args) {
    return std::array{&args.input, &args.out, &args.scale_out, &args.scale};
  }

  QuantizedActivation(const ActAndMulQuant::Args& args, Staging staging)
      : width_(args.out.size(-1)),
        gate_(GateOf(args)),
        quantizer_(FusedQuantizationOf(args)),
        results_(staging.Line()),
        spare_(staging.Line()) {}

  HWY_INLINE void operator()(const View1D* row) const {
    const T* const both = StagedRow<kDtype>(row[0], 2 * width_, spare_).Read();
    switch (gate_.kind) {
      case Gate::kSilu:
        OfHalves<SiluFunctor>(both);
        break;
      case Gate::kGelu:
        OfHalves<GeluFunctor>(both);
        break;
      case Gate::kTanhGelu:
        OfHalves<TanhGeluFunctor>(both);
        break;
      default:
        OfPairs(both);
    }
    quantizer_.Write(results_, row + 1);
  }

 private:
  static constexpr int64_t kStep = kLanes<float>;

  template <class Activation>
  HWY_INLINE void OfHalves(const T* both) const {
    Transform(Gated<Activation>(), width_, Stores::kCached, results_, both,
              both + width_);
  }

  HWY_INLINE void OfPairs(const T* pairs) const {
    const SwigluOaiFunctor functor{gate_.alpha, gate_.limit};
    float* const results = results_;
    ForEachVector<kStep>(
        width_, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const Tag<float> tag;
          const int64_t first = std::min(2 * lanes, kStep);
          const Floats low = Load(pairs + 2 * i, first);
          const Floats high = Load(pairs + 2 * i + first, 2 * lanes - first);
          Store(functor(hn::ConcatEven(tag, high, low),
                        hn::ConcatOdd(tag, high, low)),
                results + i, lanes);
        });
  }

  int64_t width_;
  Gate gate_;
  GroupQuantizer quantizer_;
  float *results_, *spare_;
};

using ActAndMulQuantKernel = StagedKernel<ActAndMulQuant, QuantizedActivation>;

INFINI_OPS_END_KERNEL
