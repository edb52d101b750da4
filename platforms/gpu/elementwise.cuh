// The GPU's side of platforms/portable/elementwise.h.

#ifndef INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_

#include <array>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/convert.h"
#include "platforms/gpu/mapper.cuh"

namespace infini::ops::gpu {

template <class Functor, int kInputs, DataTypeSet::Mask kDtypes>
class Elementwise {
  static constexpr int kOperands = kInputs + 1;
  static_assert(kOperands <= kMaxOperands);

 public:
  Elementwise(DataType result_dtype,
              const std::array<const Tensor*, kOperands>& operands)
      : loop_(operands), device_(operands[0]->device().index()) {
    types_.result = result_dtype;
    for (int i = 0; i < kOperands; ++i) {
      types_.of[i] = operands[i]->dtype();
      on_host_[i] = operands[i]->device().is_cpu();
      uniform_ &= on_host_[i] || types_.of[i] == result_dtype;
    }
  }

  Status operator()(const Functor& functor,
                    const std::array<void*, kOperands>& data) const {
    Map mapping{functor, {}, {}};
    for (int i = 0; i < kInputs; ++i) {
      if (!on_host_[i + 1]) continue;
      mapping.access[i] = Access::kImmediate;
      mapping.immediates[i] = cpu::ReadConstant(data[i + 1], types_.of[i + 1]);
    }
    return ForEachPiece(loop_, data, [&](const Piece& piece) {
      Status status;
      VisitDataType<kDtypes>(types_.result, [&](auto dtype) {
        status = LaunchPiece<Element<decltype(dtype)::value>>(mapping, piece);
      });
      return status;
    });
  }

 private:
  using Map = Mapping<Functor, kInputs>;

  template <class T>
  Status LaunchPiece(const Map& mapping, const Piece& whole) const {
    const auto mixed = [&](const Piece& piece) {
      return LaunchTask(device_,
                        MapMixed<Compute<T>, Functor, kInputs>{mapping, types_},
                        piece);
    };
    const Mapper<T, Functor, kInputs> mapper(device_, mapping);
    if constexpr (!std::is_integral_v<T>) {
      if (uniform_) return mapper.InAnyLayout(whole);
    } else if constexpr (!std::is_same_v<T, bool>) {
      // Integers are too rare in odd layouts to earn kernels for them.
      if (uniform_) return mapper.InPacks(whole, mixed);
    }
    return mixed(whole);
  }

  Loop loop_;
  int device_;
  MixedTypes<kOperands> types_;
  bool on_host_[kOperands];
  // Whether all operands on the device have the result's dtype.
  bool uniform_ = true;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_
