#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/rotary_embedding/rotation.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype, DataType kCacheDtype>
class Rotator {
  using T = Element<kDtype>;
  using C = Element<kCacheDtype>;
  using V = Vector<T>;

 public:
  explicit Rotator(int) {}

  Status Add(const Pairs& pairs, const std::array<void*, 3>& data) const {
    const Rotation& rotation = pairs.rotation();
    const Offsets& strides = pairs.loop().inner().strides;
    ParallelForElements(pairs.loop().size(), [&](int64_t begin, int64_t end) {
      Buffer buffers[4];
      ForEachRun(
          pairs.loop().axes(), begin, end,
          [&](const Offsets& offsets, int64_t length) {
            // A run has one position, unless the tokens lie side by side.
            const int64_t step = strides[Rotation::kPosition] == 0 ? kBlock : 1;
            for (int64_t done = 0; done < length; done += step) {
              const auto at = [&](int i) {
                return static_cast<char*>(data[i]) + offsets[i] +
                       done * strides[i];
              };
              const int64_t position =
                  IndexAt(at(Rotation::kPosition), rotation.position_dtype);
              RotateBlock(
                  rotation,
                  {at(Rotation::kFirst), strides[Rotation::kFirst], kDtype},
                  {at(Rotation::kCosine) + position * rotation.position_stride,
                   strides[Rotation::kCosine], rotation.cache_dtype},
                  std::min(step, length - done), buffers);
            }
          });
    });
    return {};
  }

  Status Finish() const { return {}; }

 private:
  static constexpr size_t kStep = kLanes<T>;

  static View1D Shifted(View1D view, int64_t bytes) {
    return {view.data + bytes, view.stride, view.dtype};
  }

  static HWY_INLINE void RotateBlock(const Rotation& rotation, View1D first,
                                     View1D cosine, size_t count,
                                     Buffer (&buffers)[4]) {
    const C* cosines = AsArray<kCacheDtype>(cosine, count, buffers[0]);
    const C* sines =
        AsArray<kCacheDtype>(Shifted(cosine, rotation.sine), count, buffers[1]);
    const V sign = Splat<V>(rotation.sign);
    if (first.stride == 2 * sizeof(T) && rotation.second == sizeof(T)) {
      for (; count >= kStep; count -= kStep, cosines += kStep, sines += kStep,
                             first = first.From(kStep)) {
        RotateNeighbours(reinterpret_cast<T*>(first.data), Load(cosines),
                         Load(sines) * sign);
      }
      if (count == 0) return;
    }

    const View1D second = Shifted(first, rotation.second);
    T* xs = const_cast<T*>(AsArray<kDtype>(first, count, buffers[2]));
    T* ys = const_cast<T*>(AsArray<kDtype>(second, count, buffers[3]));
    const auto rotate = [&](size_t i, size_t lanes) {
      V x = Load(xs + i, lanes), y = Load(ys + i, lanes);
      Rotate(x, y, Load(cosines + i, lanes), Load(sines + i, lanes) * sign);
      Store(x, xs + i, lanes);
      Store(y, ys + i, lanes);
    };
    for (size_t i = 0; i + kStep <= count; i += kStep) rotate(i, kStep);
    if (count % kStep) rotate(count - count % kStep, count % kStep);
    if (first.IsArrayOf(kDtype)) return;
    Convert(buffers[2].As(kDtype), first, count);
    Convert(buffers[3].As(kDtype), second, count);
  }

  static HWY_INLINE void RotateNeighbours(T* pairs, V cosine, V sine) {
    const Tag<T> tag;
    const V low = Load(pairs), high = Load(pairs + kStep);
    V x = hn::ConcatEven(tag, high, low), y = hn::ConcatOdd(tag, high, low);
    Rotate(x, y, cosine, sine);
    Store(hn::InterleaveWholeLower(tag, x, y), pairs, kStep);
    Store(hn::InterleaveWholeUpper(tag, x, y), pairs + kStep, kStep);
  }
};

using RotaryEmbeddingKernel = RotationKernel<Rotator>;

INFINI_OPS_END_KERNEL
