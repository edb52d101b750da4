#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

#include "ops/kernels/rope/rotate.h"
#include "ops/rotary_embedding/rotation.h"
#include "platforms/cpu/parallel.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype, DataType kCacheDtype>
class Rotator {
  using T = Element<kDtype>;
  using C = Element<kCacheDtype>;
  using V = Vector<T>;

 public:
  explicit Rotator(int) {}

  Status Add(const Pairs& pairs, const RotationData& data) const {
    const Rotation& rotation = pairs.rotation();
    const Offsets& strides = pairs.loop().inner().strides;
    // A run has one token, unless the tokens lie side by side. In M-RoPE its
    // pairs must also follow each other.
    const bool has_runs =
        strides[Rotation::kPosition] == 0 &&
        (!rotation.table.is_mrope || strides[Rotation::kPair] == 1);
    const int64_t step = has_runs ? kBlock : 1;
    ParallelForElements(pairs.loop().size(), [&](int64_t begin, int64_t end) {
      Buffer buffers[2];
      AngleReader reader(rotation.table);
      ForEachRun(
          pairs.loop().axes(), begin, end,
          [&](const Offsets& offsets, int64_t length) {
            for (int64_t done = 0; done < length; done += step) {
              const auto offset = [&](int i) {
                return offsets[i] + done * strides[i];
              };
              const auto at = [&](int i) {
                return static_cast<char*>(data[i]) + offset(i);
              };
              const int64_t count = std::min(step, length - done);
              RotateBlock(
                  rotation,
                  {at(Rotation::kFirst), strides[Rotation::kFirst], kDtype},
                  reader.Read(
                      {at(Rotation::kCosine), strides[Rotation::kCosine],
                       rotation.table.dtype},
                      at(Rotation::kPosition), offset(Rotation::kPair), count),
                  count, buffers);
            }
          });
    });
    return {};
  }

  Status Finish() const { return {}; }

 private:
  static constexpr size_t kStep = kLanes<T>;

  struct Angles {
    const C *cosines, *sines;
  };

  // Gives the angles of up to a block of pairs as arrays.
  class AngleReader {
   public:
    explicit AngleReader(const RopeTable& table) : table_(table) {}

    // `cosines` is their place in the table's first row.
    HWY_INLINE Angles Read(View1D cosines, const char* position, int64_t pair,
                           int64_t count) {
      if (!table_.is_mrope) {
        cosines = InRow(cosines, table_.PositionsAt<1>(position)[0]);
        return {AsArray<kCacheDtype>(cosines, count, buffers_[0]),
                AsArray<kCacheDtype>(Shifted(cosines, table_.sine), count,
                                     buffers_[1])};
      }
      // A token's heads share them.
      const std::tuple wanted(position, pair, count);
      if (std::exchange(gathered_, wanted) != wanted) {
        const auto positions = table_.PositionsAt<kMropeAxes>(position);
        Gather(cosines, positions, pair, count, buffers_[0]);
        Gather(Shifted(cosines, table_.sine), positions, pair, count,
               buffers_[1]);
      }
      return {reinterpret_cast<const C*>(buffers_[0].bytes),
              reinterpret_cast<const C*>(buffers_[1].bytes)};
    }

   private:
    View1D InRow(View1D factors, int64_t row) const {
      return Shifted(factors, row * table_.row_stride);
    }

    HWY_NOINLINE void Gather(View1D factors,
                             const Positions<kMropeAxes>& positions,
                             int64_t pair, int64_t count, Buffer& to) const {
      Buffer spare[kMropeAxes];
      std::array<const C*, kMropeAxes> rows;
      for (int i = 0; i < kMropeAxes; ++i)
        rows[i] =
            AsArray<kCacheDtype>(InRow(factors, positions[i]), count, spare[i]);
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to.bytes + i * sizeof(C),
                    table_.sections.From(pair + i).Pick(0, rows) + i,
                    sizeof(C));
      }
    }

    const RopeTable& table_;
    std::tuple<const char*, int64_t, int64_t> gathered_;
    Buffer buffers_[2];
  };

  static View1D Shifted(View1D view, int64_t bytes) {
    return {view.data + bytes, view.stride, view.dtype};
  }

  static HWY_INLINE void RotateBlock(const Rotation& rotation, View1D first,
                                     Angles angles, size_t count,
                                     Buffer (&buffers)[2]) {
    const C *cosines = angles.cosines, *sines = angles.sines;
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
    T* xs = const_cast<T*>(AsArray<kDtype>(first, count, buffers[0]));
    T* ys = const_cast<T*>(AsArray<kDtype>(second, count, buffers[1]));
    const auto rotate = [&](size_t i, size_t lanes) {
      V x = Load(xs + i, lanes), y = Load(ys + i, lanes);
      Rotate(x, y, Load(cosines + i, lanes), Load(sines + i, lanes) * sign);
      Store(x, xs + i, lanes);
      Store(y, ys + i, lanes);
    };
    for (size_t i = 0; i + kStep <= count; i += kStep) rotate(i, kStep);
    if (count % kStep) rotate(count - count % kStep, count % kStep);
    if (first.IsArrayOf(kDtype)) return;
    Convert(buffers[0].As(kDtype), first, count);
    Convert(buffers[1].As(kDtype), second, count);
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
