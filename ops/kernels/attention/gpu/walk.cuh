// Only the device knows how much work each sequence is. So the sequences' units
// of work are laid end to end there, and a warp walks along them. All of its
// lanes call these functions, with the same arguments.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WALK_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WALK_CUH_

#include <cstdint>

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu {

// `count(i)` is the number of units in sequence i.
template <class Count>
INFINI_OPS_INLINE int64_t CountUnits(int64_t batch, Count count) {
  int64_t units = 0;
  for (int64_t i = Lane(); i < batch; i += vendor::kWarpWidth)
    units += count(i);
  return AcrossLanes(units, Plus());
}

class Walk {
 public:
  struct Place {
    int64_t sequence;  // At least `batch` for a unit past the last.
    int64_t unit;      // Counted from the sequence's first.
  };

  // `unit` never falls from one call to the next.
  template <class Count>
  INFINI_OPS_INLINE Place Seek(int64_t unit, int64_t batch, Count count) {
    for (; sequences_ < batch; sequences_ += vendor::kWarpWidth) {
      const int64_t index = sequences_ + Lane();
      const int64_t own = index < batch ? count(index) : 0;
      const bool is_passed = units_ + SumUpToLane(own) <= unit;
      const int64_t passed = AcrossLanes(is_passed ? own : 0, Plus());
      if (vendor::AnyLane(!is_passed)) {
        return {sequences_ + AcrossLanes(int{is_passed}, Plus()),
                unit - units_ - passed};
      }
      units_ += passed;
    }
    return {batch, 0};
  }

 private:
  static INFINI_OPS_INLINE int64_t SumUpToLane(int64_t value) {
#pragma unroll
    for (int distance = 1; distance < vendor::kWarpWidth; distance *= 2) {
      const int64_t below = vendor::ShuffleUp(value, distance);
      if (Lane() >= distance) value += below;
    }
    return value;
  }

  // What lies behind the warp.
  int64_t sequences_ = 0;
  int64_t units_ = 0;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WALK_CUH_
