#include <cstdint>

#include "ops/kernels/rope/gpu/angles.cuh"
#include "ops/rotary_embedding/rotation.h"
#include "platforms/gpu/tasks.cuh"

INFINI_OPS_BEGIN_KERNEL

// Rotates `kSize` pairs, of a token with `kAxes` positions.
template <class T, class C, int kSize, int kAxes>
struct RotatePairs : Rotation {
  using V = Compute<T>;
  using Elements = Pack<T, kSize>;

  static constexpr int kOperands = kAxes == 1 ? kPair : kCount;
  static constexpr int kUnroll = kSize == 1 && kAxes == 1 ? 2 : 1;

  using At = Addresses<kOperands>;

  struct Loaded {
    Elements low, high;
    Angles<C, kSize> angles;
  };

  INFINI_OPS_INLINE Positions<kAxes> Prepare(const At& at) const {
    return table.PositionsAt<kAxes>(at[kPosition]);
  }

  INFINI_OPS_INLINE Loaded Load(const At& at,
                                const Positions<kAxes>& positions) const {
    Loaded loaded = {Elements::Load(at[kFirst]),
                     Elements::Load(at[kFirst] + second)};
    uint32_t pair = 0;
    if constexpr (kAxes > 1) pair = reinterpret_cast<uintptr_t>(at[kPair]);
    if (table.Has(positions))
      loaded.angles = {table, at[kCosine], positions, pair};
    return loaded;
  }

  INFINI_OPS_INLINE void Store(const At& at, const Loaded& loaded,
                               const Positions<kAxes>& positions) const {
    if (!table.Has(positions)) return;
    const Elements low = loaded.low.Now(), high = loaded.high.Now();
    V values[2 * kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      values[k] = low.template As<V>(k);
      values[kSize + k] = high.template As<V>(k);
    }
    loaded.angles.Turn(values, neighbours, sign);
    Elements::From([&](int k) {
      return CastTo<T>(values[k]);
    }).Store(at[kFirst]);
    Elements::From([&](int k) {
      return CastTo<T>(values[kSize + k]);
    }).Store(at[kFirst] + second);
  }

  // Whether the two packs are consecutive, and neighbours pair.
  bool neighbours;
};

// Launches for tokens with `kAxes` positions.
template <DataType kDtype, DataType kCacheDtype, int kAxes>
class RotationLauncher {
  using T = Element<kDtype>;
  using C = Element<kCacheDtype>;
  static constexpr int kSize = kPackSize<T>;

 public:
  explicit RotationLauncher(int device) : packs_(device), elements_(device) {}

  Status Add(const Rotation& rotation, const Piece& piece) {
    RotatePairs<T, C, kSize, kAxes> task{rotation};
    const RopeTable& table = rotation.table;
    const Offsets& strides = piece.axes[0].strides;
    task.neighbours =
        strides[Rotation::kFirst] == 2 * sizeof(T) && task.second == sizeof(T);
    if (task.neighbours) task.second = kPackBytes;
    const bool fits =
        (task.neighbours || strides[Rotation::kFirst] == sizeof(T)) &&
        piece.IsAligned(Rotation::kFirst, kPackBytes, 0) &&
        table.dtype == kCacheDtype &&
        piece.HasPacks<C>(Rotation::kCosine, kSize) &&
        strides[Rotation::kPosition] == 0 && piece.axes[0].size % kSize == 0 &&
        (task.second | table.sine | table.row_stride) % kPackBytes == 0;
    return fits ? packs_.Add(task, piece.InPacksOf(kSize))
                : elements_.Add({rotation}, piece);
  }

  Status Flush() {
    INFINI_OPS_RETURN_IF_ERROR(packs_.Flush());
    return elements_.Flush();
  }

 private:
  TaskLauncher<RotatePairs<T, C, kSize, kAxes>, 2> packs_;
  TaskLauncher<RotatePairs<T, Compute<T>, 1, kAxes>, 2> elements_;
};

template <DataType kDtype, DataType kCacheDtype>
class Rotator {
 public:
  explicit Rotator(int device) : rope_(device), mrope_(device) {}

  Status Add(const Pairs& pairs, const RotationData& data) {
    const Rotation& rotation = pairs.rotation();
    return ForEachPiece(pairs.loop(), data, [&](const Piece& piece) {
      return rotation.table.is_mrope ? mrope_.Add(rotation, piece)
                                     : rope_.Add(rotation, piece);
    });
  }

  Status Finish() {
    INFINI_OPS_RETURN_IF_ERROR(rope_.Flush());
    return mrope_.Flush();
  }

 private:
  RotationLauncher<kDtype, kCacheDtype, 1> rope_;
  RotationLauncher<kDtype, kCacheDtype, kMropeAxes> mrope_;
};

using RotaryEmbeddingKernel = RotationKernel<Rotator>;

INFINI_OPS_END_KERNEL
