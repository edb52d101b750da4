#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_FRAGMENT_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_FRAGMENT_CUH_

#include <cstdint>

#include "platforms/gpu/lanes.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// A thread's part of 16 rows, in the registers that tensor cores leave their
// sums in. Four lanes share an upper row and a lower one.
template <int kColumns>
struct Fragment {
  static constexpr int kCount = kColumns / 2;

  // Value i is in the row `RowOf(HalfOf(i))`, at `ColumnOf(i) + FirstColumn()`.
  static constexpr int HalfOf(int i) { return i / 2 % 2; }
  static constexpr int ColumnOf(int i) { return i / 4 * 8 + i % 2; }
  static INFINI_OPS_INLINE int RowOf(int half) { return half * 8 + Lane() / 4; }
  static INFINI_OPS_INLINE int FirstColumn() { return Lane() % 4 * 2; }

  INFINI_OPS_INLINE float* From(int column) { return values + column / 2; }

  INFINI_OPS_INLINE void Scale(const float (&factors)[2]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] *= factors[HalfOf(i)];
  }

  // Rounds each 16 columns to the left operand of a product.
  template <class T>
  INFINI_OPS_INLINE void Round(uint32_t (&to)[kColumns / 16][4]) const {
#pragma unroll
    for (int i = 0; i < kCount; i += 2)
      to[i / 8][i / 2 % 4] = vendor::RoundPair<T>(values[i], values[i + 1]);
  }

  float values[kCount];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_FRAGMENT_CUH_
