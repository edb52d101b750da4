// The settings and the random bits of a call, as a kernel's parameters on
// whichever backend is compiling it.

#if defined(INFINI_OPS_OPS_KERNELS_SAMPLING_SETTING_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_SAMPLING_SETTING_H_
#undef INFINI_OPS_OPS_KERNELS_SAMPLING_SETTING_H_
#else
#define INFINI_OPS_OPS_KERNELS_SAMPLING_SETTING_H_
#endif

#include <cstdint>
#include <random>
#include <utility>

#include "infini/ops/runtime/operand.h"
#include "platforms/cpu/convert.h"
#include "platforms/portable/kernel.h"
#include "platforms/portable/philox.h"

INFINI_OPS_BEGIN_KERNEL

// A number, or a tensor with one for all or for each.
class Setting {
 public:
  explicit Setting(const Operand& operand, Scalar if_left_out = 0)
      : view_(View1D::Along(operand.tensor())), number_(if_left_out) {
    const Tensor& tensor = operand.tensor();
    if (!tensor.defined() || tensor.numel() != 1) return;
    view_.stride = 0;
    if (tensor.device().is_cpu())
      number_ =
          cpu::ReadConstant(std::exchange(view_.data, nullptr), view_.dtype);
  }

  // `T` is int64_t or double.
  template <class T>
  INFINI_OPS_INLINE T Of(int64_t index) const {
    return view_.data ? LoadAs<T>(view_.From(index).data, view_.dtype)
                      : number_.As<T>();
  }

  INFINI_OPS_INLINE float FloatOf(int64_t index) const {
    return Of<double>(index);
  }

  // Whether the host can tell that each value is above 0 and below `end`.
  bool IsKnownToLimit(int64_t end) const {
    const int64_t number = number_.As<int64_t>();
    return !view_.data && 0 < number && number < end;
  }

 private:
  View1D view_;
  Constant number_;
};

// The random bits of one draw, or of one chain of drafts.
struct RandomStream {
  INFINI_OPS_INLINE uint64_t operator[](uint32_t step) const {
    return Philox(key, offset, uint64_t{step} << 32 | id);
  }

  uint64_t key;
  uint64_t offset;
  uint32_t id;  // Sets apart the streams of one seed.
};

class Seeds {
 public:
  Seeds(const Operand& seed, const Operand& offset)
      : seed_(seed),
        offset_(offset),
        is_given_(seed.tensor().defined()),
        is_for_each_(is_given_ && seed.tensor().numel() != 1) {
    if (is_given_) return;
    // Unlike a generator's state, this is not the same in a forked child.
    thread_local std::random_device source;
    entropy_ = uint64_t{source()} << 32 | source();
  }

  constexpr bool is_given() const { return is_given_; }

  // With no seed, a graph would repeat the host's entropy. So a GPU passes its
  // clock as `now`, the same in all the threads that share the stream.
  INFINI_OPS_INLINE RandomStream For(int64_t index, uint64_t now = 0) const {
    const uint64_t key = is_given_ ? seed_.Of<int64_t>(index) : entropy_ ^ now;
    return {key, static_cast<uint64_t>(offset_.Of<int64_t>(index)),
            static_cast<uint32_t>(is_for_each_ ? 0 : index)};
  }

 private:
  Setting seed_;
  Setting offset_;
  bool is_given_;
  bool is_for_each_;
  uint64_t entropy_ = 0;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_SETTING_H_
