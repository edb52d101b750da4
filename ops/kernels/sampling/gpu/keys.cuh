// Elements as unsigned keys, the best one largest. The half types and float32
// have keys of 32 bits, and the other dtypes of 64.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_KEYS_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_KEYS_CUH_

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/arrays.h"

namespace infini::ops::gpu::sampling {

inline constexpr DataTypeSet kOrderedDataTypes = kNumbers.Without(
    {DataType::kBool, DataType::kUInt16, DataType::kUInt32, DataType::kUInt64});

template <class T>
using KeyFor =
    std::conditional_t<std::is_same_v<Compute<T>, float>, uint32_t, uint64_t>;

template <class Key>
inline constexpr Key kTopBit = Key{1} << (8 * sizeof(Key) - 1);

// Both zeros have one key.
template <class Float>
INFINI_OPS_HOST_DEVICE KeyFor<Float> KeyOf(Float number) {
  using Key = KeyFor<Float>;
  const Key bits = BitCast<Key>(number);
  return bits & kTopBit<Key> ? -bits : bits | kTopBit<Key>;
}

INFINI_OPS_INLINE float NumberOf(uint32_t key) {
  constexpr uint32_t kSign = kTopBit<uint32_t>;
  return BitCast<float>(key & kSign ? key ^ kSign : -key);
}

// How many of the lowest bits are 0 in every key of `dtype`.
constexpr int IdleBitsOf(DataType dtype) {
  return dtype == DataType::kBFloat16  ? 16
         : dtype == DataType::kFloat16 ? 13
                                       : 0;
}

// The ways to combine keys, and other integers from 0 up.
struct Greater {
  static constexpr int kIdentity = 0;

  template <class T>
  INFINI_OPS_INLINE T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

struct Lesser {
  template <class T>
  INFINI_OPS_INLINE T operator()(T a, T b) const {
    return a < b ? a : b;
  }
};

// Gives each element its key.
class Order {
 public:
  // As in torch, NaN is above infinity.
  static Order Descending() { return {1, -INFINITY, INFINITY, NAN}; }
  static Order Ascending() { return {-1, -INFINITY, INFINITY, -NAN}; }

  // NaN counts as -inf.
  static Order OfLogits() { return {1, -INFINITY, INFINITY, -INFINITY}; }

  // NaN and negative numbers count as 0, and infinity ties with FLT_MAX.
  static Order OfProbs(DataType dtype) {
    return {1, 0, dtype == DataType::kFloat32 ? FLT_MAX : INFINITY, 0};
  }

  // The key of a logit or a probability that is never drawn.
  INFINI_OPS_INLINE uint32_t floor() const { return KeyOf(floor_); }

  template <class T>
  INFINI_OPS_INLINE KeyFor<T> operator()(T element) const {
    if constexpr (sizeof(KeyFor<T>) == 4) {
      return KeyOfScore(Score(element));
    } else {
      uint64_t key;
      if constexpr (std::is_integral_v<T>) {
        key = int64_t{element} ^ kTopBit<uint64_t>;
      } else {
        key = element == element ? KeyOf(element) : UINT64_MAX;
      }
      return sign_ < 0 ? ~key : key;
    }
  }

  template <class Key>
  INFINI_OPS_INLINE Key At(View1D row, int64_t index) const {
    constexpr DataTypeSet::Mask kDtypes =
        sizeof(Key) == 4 ? kHalfAndSingle
                         : kOrderedDataTypes.Without(kHalfAndSingle);
    const char* const address = row.From(index).data;
    Key key = 0;
    VisitElement<kDtypes>(row.dtype, [&](auto* type) {
      key = (*this)(ReadAt<std::remove_pointer_t<decltype(type)>>(address));
    });
    return key;
  }

  template <class T>
  INFINI_OPS_INLINE KeyFor<T> Largest(const Pack<T>& pack) const {
    if constexpr (sizeof(KeyFor<T>) == 4) {
      float best = Score(pack[0]);
      bool has_nan = best != best;
#pragma unroll
      for (int k = 1; k < kPackSize<T>; ++k) {
        const float score = Score(pack[k]);
        best = fmaxf(best, score);
        has_nan |= score != score;
      }
      return Greater()(KeyOfScore(best), has_nan ? key_of_nan_ : 0);
    } else {
      uint64_t best = 0;
#pragma unroll
      for (int k = 0; k < kPackSize<T>; ++k)
        best = Greater()(best, (*this)(pack[k]));
      return best;
    }
  }

 private:
  Order(float sign, float floor, float ceiling, float score_of_nan)
      : sign_(sign),
        floor_(floor),
        ceiling_(ceiling),
        key_of_nan_(KeyOf(score_of_nan)) {}

  template <class T>
  INFINI_OPS_INLINE float Score(T element) const {
    return CastTo<float>(element) * sign_;
  }

  INFINI_OPS_INLINE uint32_t KeyOfScore(float score) const {
    // Opaque keeps the choice below from becoming a branch.
    const uint32_t key =
        vendor::Opaque(KeyOf(fminf(fmaxf(score, floor_), ceiling_)));
    return score == score ? key : key_of_nan_;
  }

  float sign_;
  float floor_;
  float ceiling_;
  uint32_t key_of_nan_;
};

// Returns the pack at `start`, in any layout. Past the row's end it repeats the
// last element, which changes no maximum.
template <class T>
INFINI_OPS_INLINE Pack<T> LoadPadded(View1D row, int64_t start, int64_t width) {
  if (StartsWithPack<T, kPackSize<T>>(row.From(start), width - start))
    return Pack<T>::Load(row.From(start).data);
  return Pack<T>::From([&](int k) {
    return ReadAt<T>(row.From(Lesser()(start + k, width - 1)).data);
  });
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_KEYS_CUH_
