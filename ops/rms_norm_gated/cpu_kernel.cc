#include <array>
#include <cstdint>

#include "infini/ops/rms_norm_gated.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/norm/staged-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype>
class GatedNorm {
  using T = Element<kDtype>;

 public:
  static constexpr int kLines = 6;

  static auto Operands(const RmsNormGated::Args& args) {
    return std::array{&args.x, &args.z, &args.out};
  }

  // Adding -0 changes nothing, not even -0.
  GatedNorm(const RmsNormGated::Args& args, Staging staging)
      : width_(args.x.size(-1)),
        group_size_(args.group_size.value_or(width_)),
        eps_(args.eps),
        has_gate_(args.z.defined()),
        norms_first_(args.norm_before_gate),
        is_sigmoid_(args.activation == "sigmoid"),
        weight_(staging.LineOf(args.weight, width_, 1)),
        bias_(staging.LineOf(args.bias, width_, -0.0f)),
        gated_(staging.Line()),
        spare_{staging.Line(), staging.Line(), staging.Line()} {}

  HWY_INLINE void operator()(const View1D* row) const {
    const T* const x = StagedRow<kDtype>(row[0], width_, spare_[0]).Read();
    const T* const z = has_gate_
                           ? StagedRow<kDtype>(row[1], width_, spare_[1]).Read()
                           : nullptr;
    const StagedRow<kDtype> out(row[2], width_, spare_[2]);
    for (int64_t i = 0; i < width_; i += group_size_) {
      if (!has_gate_) {
        Write(i, ScaleOf(x + i), out.data() + i, x + i);
      } else if (norms_first_) {
        // The gates do not wait for the square root, and so hide its latency.
        const Floats scale = ScaleOf(x + i);
        Activate(z + i);
        Write(i, scale, out.data() + i, x + i, gated_);
      } else {
        Activate(z + i, x + i);
        Write(i, ScaleOf(gated_), out.data() + i, gated_);
      }
    }
    out.WriteBack();
  }

 private:
  template <class From>
  HWY_INLINE Floats ScaleOf(const From* group) const {
    return InverseRms(SumOfSquares(group, group_size_), group_size_, eps_);
  }

  // Puts a group's gates in `gated_`, times `x` if that is given.
  template <class... X>
  HWY_INLINE void Activate(const T* z, const X*... x) const {
    const auto gate = [is_sigmoid = is_sigmoid_](
                          Floats v, auto... factors) INFINI_OPS_INLINE_LAMBDA {
      return (TimesSigmoid(is_sigmoid ? Splat<Floats>(1) : v, v) * ... *
              factors);
    };
    Transform(gate, group_size_, Stores::kCached, gated_, z, x...);
  }

  // Writes the group from column `start`, times `gates` if those are given.
  template <class From, class... Gates>
  HWY_INLINE void Write(int64_t start, Floats scale, T* out, const From* x,
                        const Gates*... gates) const {
    const auto norm = [scale](Floats v, Floats weight, Floats bias,
                              auto... factors) INFINI_OPS_INLINE_LAMBDA {
      return ((v * scale * weight + bias) * ... * factors);
    };
    Transform(norm, group_size_, Stores::kCached, out, x, weight_ + start,
              bias_ + start, gates...);
  }

  int64_t width_, group_size_;
  float eps_;
  bool has_gate_, norms_first_, is_sigmoid_;
  const float *weight_, *bias_;
  float *gated_, *spare_[3];
};

using RmsNormGatedKernel = StagedKernel<RmsNormGated, GatedNorm>;

INFINI_OPS_END_KERNEL
