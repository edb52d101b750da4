#ifndef INFINI_OPS_OPS_KERNELS_ROPE_GPU_ANGLES_CUH_
#define INFINI_OPS_OPS_KERNELS_ROPE_GPU_ANGLES_CUH_

#include <array>
#include <cstdint>

#include "ops/kernels/rope/rotate.h"
#include "ops/kernels/rope/table.h"
#include "platforms/gpu/pack.cuh"

INFINI_OPS_BEGIN_KERNEL

// The cosines and sines of `kSize` neighbouring pairs. They are packs of `C` in
// the table, unless there is one pair: it may then have any float dtype.
template <class C, int kSize>
class Angles {
 public:
  Angles() = default;

  // `cosines` is their place in the table's first row, and `pair` the index of
  // the first.
  INFINI_OPS_INLINE Angles(const RopeTable& table, const char* cosines,
                           const Positions<1>& positions, uint32_t /*pair*/) {
    cosines += positions[0] * table.row_stride;
    cosines_ = Load<kSize>(table, cosines);
    sines_ = Load<kSize>(table, cosines + table.sine);
  }

  INFINI_OPS_INLINE Angles(const RopeTable& table, const char* cosines,
                           const Positions<kMropeAxes>& positions,
                           uint32_t pair) {
    std::array<const char*, kMropeAxes> rows;
#pragma unroll
    for (int i = 0; i < kMropeAxes; ++i)
      rows[i] = cosines + positions[i] * table.row_stride;
    const PairAxes axes = table.sections.From(pair);
    const auto gather = [&](int64_t offset) {
      return Factors::From([&](int k) {
        const char* row = axes.Pick(k, rows);
        return Load<1>(table, row + offset + k * sizeof(C))[0];
      });
    };
    cosines_ = gather(0);
    sines_ = gather(table.sine);
  }

  // Turns the elements of two packs. Each pairs with its neighbour, or else
  // with the same of the other pack.
  template <class V>
  INFINI_OPS_INLINE void Turn(V (&values)[2 * kSize], bool neighbours,
                              float sign = 1) const {
    const auto turn = [&](int step, int distance) {
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        Rotate(values[k * step], values[k * step + distance],
               cosines_.template As<V>(k), sines_.template As<V>(k) * sign);
      }
    };
    kSize > 1 && neighbours ? turn(2, 1) : turn(1, kSize);
  }

 private:
  using Factors = Pack<C, kSize>;

  template <int kCount>
  static INFINI_OPS_INLINE Pack<C, kCount> Load(const RopeTable& table,
                                                const char* from) {
    return kSize == 1
               ? Pack<C, kCount>::Filled(LoadAs<C, kFloats>(from, table.dtype))
               : Pack<C, kCount>::Load(from);
  }

  Factors cosines_, sines_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ROPE_GPU_ANGLES_CUH_
