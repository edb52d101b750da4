#include <array>
#include <cstdint>

#include "ops/rotary_embedding/rotation.h"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

// Rotates `kSize` pairs. With one, the cache may have any float dtype.
template <class T, class C, int kSize>
struct RotatePairs : Rotation {
  using V = Compute<T>;
  using Elements = Pack<T, kSize>;
  using Factors = Pack<C, kSize>;

  static constexpr int kOperands = 3;
  static constexpr int kUnroll = kSize == 1 ? 2 : 1;

  struct Loaded {
    Elements low, high;
    Factors cosines, sines;
  };

  INFINI_OPS_INLINE int64_t Prepare(const Addresses<3>& at) const {
    return IndexAt(at[kPosition], position_dtype);
  }

  INFINI_OPS_INLINE Loaded Load(const Addresses<3>& at,
                                int64_t position) const {
    Loaded loaded = {Elements::Load(at[kFirst]),
                     Elements::Load(at[kFirst] + second)};
    if (IsValid(position)) {
      loaded.cosines = LoadFactors(at[kCosine] + position * position_stride);
      loaded.sines =
          LoadFactors(at[kCosine] + position * position_stride + sine);
    }
    return loaded;
  }

  INFINI_OPS_INLINE void Store(const Addresses<3>& at, const Loaded& loaded,
                               int64_t position) const {
    if (!IsValid(position)) return;
    const Elements low = loaded.low.Now(), high = loaded.high.Now();
    V values[2 * kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      values[k] = CastTo<V>(low[k]);
      values[kSize + k] = CastTo<V>(high[k]);
    }
    const auto rotate = [&](int step, int distance) {
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        Rotate(values[k * step], values[k * step + distance],
               CastTo<V>(loaded.cosines[k]), CastTo<V>(loaded.sines[k]) * sign);
      }
    };
    kSize > 1 && neighbours ? rotate(2, 1) : rotate(1, kSize);
    Elements::From([&](int k) {
      return CastTo<T>(values[k]);
    }).Store(at[kFirst]);
    Elements::From([&](int k) {
      return CastTo<T>(values[kSize + k]);
    }).Store(at[kFirst] + second);
  }

  INFINI_OPS_INLINE bool IsValid(int64_t position) const {
    return 0 <= position && position < positions;
  }

  INFINI_OPS_INLINE Factors LoadFactors(const char* from) const {
    return kSize == 1 ? Factors::Filled(LoadAs<C, kFloats>(from, cache_dtype))
                      : Factors::Load(from);
  }

  bool neighbours;  // Whether the two packs are consecutive, and neighbours
                    // pair.
};

template <DataType kDtype, DataType kCacheDtype>
class Rotator {
  using T = Element<kDtype>;
  using C = Element<kCacheDtype>;
  static constexpr int kSize = kPackSize<T>;

 public:
  explicit Rotator(int device) : packs_(device), elements_(device) {}

  Status Add(const Pairs& pairs, const std::array<void*, 3>& data) {
    return ForEachPiece(pairs.loop(), data, [&](const Piece& piece) {
      RotatePairs<T, C, kSize> task{pairs.rotation()};
      const Offsets& strides = piece.axes[0].strides;
      task.neighbours = strides[Rotation::kFirst] == 2 * sizeof(T) &&
                        task.second == sizeof(T);
      if (task.neighbours) task.second = kPackBytes;
      const bool fits =
          (task.neighbours || strides[Rotation::kFirst] == sizeof(T)) &&
          piece.IsAligned(Rotation::kFirst, kPackBytes, 0) &&
          task.cache_dtype == kCacheDtype &&
          piece.HasPacks<C>(Rotation::kCosine, kSize) &&
          strides[Rotation::kPosition] == 0 &&
          piece.axes[0].size % kSize == 0 &&
          (task.second | task.sine | task.position_stride) % kPackBytes == 0;
      return fits ? packs_.Add(task, piece.InPacksOf(kSize))
                  : elements_.Add({pairs.rotation()}, piece);
    });
  }

  Status Finish() {
    INFINI_OPS_RETURN_IF_ERROR(packs_.Flush());
    return elements_.Flush();
  }

 private:
  TaskLauncher<RotatePairs<T, C, kSize>, 2> packs_;
  TaskLauncher<RotatePairs<T, Compute<T>, 1>, 2> elements_;
};

using RotaryEmbeddingKernel = RotationKernel<Rotator>;

INFINI_OPS_END_KERNEL
