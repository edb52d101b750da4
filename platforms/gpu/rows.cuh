// A row as a row-wise program sees it on a GPU.
//
// The threads along x share a row. They are a power of two up to a warp, with
// more rows along y, or else whole warps. Thread t takes packs t, t + threads,
// and so on. Both classes here add in that order, so they give the same bits.
// A weight that is left out has null data.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROWS_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROWS_CUH_

#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/portable/strip.h"

namespace infini::ops::gpu {

inline constexpr int kMaxRowThreads = 1024;

// Adds up a value from each of a row's threads. All of a block's threads call
// it.
template <class V>
class RowSum {
 public:
  INFINI_OPS_INLINE V operator()(V value) {
    // Sums take turns, so that one's writes need not wait for the other's
    // reads.
    __shared__ V partials[2][kMaxWarps];
    if (blockDim.x <= kWarp) return AcrossLanes<kWarp>(value, blockDim.x);
    value = AcrossLanes<kWarp>(value, kWarp);
    turn_ = !turn_;
    if (threadIdx.x % kWarp == 0) partials[turn_][threadIdx.x / kWarp] = value;
    __syncthreads();
    // Each lane adds four warps' sums itself, which is quicker than two
    // shuffles.
    const unsigned first = threadIdx.x % (kMaxWarps / 4) * 4;
    const auto partial = [&](unsigned warp) {
      return warp < blockDim.x / kWarp ? partials[turn_][warp] : V{0};
    };
    value = (partial(first) + partial(first + 1)) +
            (partial(first + 2) + partial(first + 3));
    return AcrossLanes<kMaxWarps / 4>(value, kMaxWarps / 4);
  }

 private:
  static constexpr int kWarp = vendor::kWarpWidth;
  static constexpr int kMaxWarps = kMaxRowThreads / kWarp;

  // Adds within each group of `lanes` neighbours, a power of two.
  template <int kMaxLanes>
  static INFINI_OPS_INLINE V AcrossLanes(V value, unsigned lanes) {
#pragma unroll
    for (unsigned mask = kMaxLanes / 2; mask > 0; mask /= 2) {
      if (mask < lanes) value += vendor::ShuffleXor(value, mask);
    }
    return value;
  }

  bool turn_ = false;
};

// Returns the sum of `function` over the first `count` elements of `pack`.
template <class T, class Function>
INFINI_OPS_INLINE Compute<T> SumOfPack(const Pack<T>& pack, int64_t count,
                                       Function function) {
  Compute<T> terms[kPackSize<T>];
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) {
    terms[k] = k < count ? function(Cast<Compute<T>>(pack[k])) : 0;
  }
#pragma unroll
  for (int half = kPackSize<T> / 2; half > 0; half /= 2) {
#pragma unroll
    for (int k = 0; k < half; ++k) terms[k] += terms[k + half];
  }
  return terms[0];
}

template <class T, class Weights, class Function>
INFINI_OPS_INLINE Pack<T> MapPack(const Pack<T>& pack, const Weights& weights,
                                  Function function) {
  return Pack<T>::From([&](int k) {
    return Cast<T>(
        function(Cast<Compute<T>>(pack[k]), Cast<Compute<T>>(weights[k])));
  });
}

// A row of whole, aligned packs, read once and held in registers: up to
// `kPacks` for each thread. `W` is the weight's type.
template <class T, class W, int kPacks>
class HeldRow {
 public:
  using Value = Compute<T>;

  INFINI_OPS_INLINE explicit HeldRow(const RowStrips& row)
      : packs_(row.width / kPackSize<T>),
        out_(row.out.data),
        weight_(row.weight.data) {
    ForEachPack([&](int i, uint32_t pack) {
      x_[i] = Pack<T>::Load(row.input.data + pack * kPackBytes);
    });
    if constexpr (kHoldsWeights) {
      ForEachPack(
          [&](int i, uint32_t pack) { weights_[i] = LoadWeights(pack); });
    }
  }

  template <class Function>
  INFINI_OPS_INLINE Value Mean(Function function) {
    Value sum = 0;
    ForEachPack([&](int i, uint32_t) {
      sum += SumOfPack(x_[i].Now(), kPackSize<T>, function);
    });
    return Divide(sum_(sum), static_cast<Value>(packs_ * kPackSize<T>));
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
    ForEachPack([&](int i, uint32_t pack) {
      const Weights weights =
          kHoldsWeights ? weights_[kHoldsWeights ? i : 0] : LoadWeights(pack);
      MapPack(x_[i].Now(), weights.Now(), function)
          .Store(out_ + pack * kPackBytes);
    });
  }

 private:
  using Weights = Pack<W, kPackSize<T>>;

  // Loading the weights beside the row saves a wait, and costs registers.
  static constexpr bool kHoldsWeights =
      kPacks * sizeof(Weights) <= 4 * kPackBytes;

  template <class Visit>
  INFINI_OPS_INLINE void ForEachPack(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (const uint32_t pack = threadIdx.x + i * blockDim.x; pack < packs_)
        visit(i, pack);
    }
  }

  INFINI_OPS_INLINE Weights LoadWeights(uint32_t pack) const {
    return weight_ ? Weights::Load(weight_ + pack * sizeof(Weights))
                   : Weights::Filled(Cast<W>(1.0f));
  }

  uint32_t packs_;
  char* out_;
  const char* weight_;
  RowSum<Value> sum_;
  Pack<T> x_[kPacks];
  Weights weights_[kHoldsWeights ? kPacks : 1];
};

// A row of any width and layout, read again by each pass.
template <class T>
class StreamedRow {
 public:
  using Value = Compute<T>;

  INFINI_OPS_INLINE explicit StreamedRow(const RowStrips& row)
      : width_(row.width),
        out_(row.out),
        input_(row.input),
        weight_(row.weight) {}

  template <class Function>
  INFINI_OPS_INLINE Value Mean(Function function) {
    Value sum = 0;
    for (int64_t start = threadIdx.x * kSize; start < width_;
         start += blockDim.x * kSize) {
      sum += SumOfPack(Load(input_, start), width_ - start, function);
    }
    return Divide(sum_(sum), static_cast<Value>(width_));
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
    for (int64_t start = threadIdx.x * kSize; start < width_;
         start += blockDim.x * kSize) {
      const Pack<T> x = Load(input_, start);
      const Pack<T> out = MapPack(x, LoadWeights(start), function);
      if (IsPack(out_, start)) {
        out.Store(out_.From(start).data);
      } else {
#pragma unroll
        for (int k = 0; k < kSize; ++k) {
          if (start + k < width_)
            *reinterpret_cast<T*>(out_.From(start + k).data) = out[k];
        }
      }
    }
  }

 private:
  static constexpr int kSize = kPackSize<T>;
  using Weights = Pack<Value, kSize>;

  INFINI_OPS_INLINE bool IsPack(Strip strip, int64_t start) const {
    return strip.stride == sizeof(T) &&
           reinterpret_cast<uintptr_t>(strip.data) % kPackBytes == 0 &&
           start + kSize <= width_;
  }

  template <class E = T>
  INFINI_OPS_INLINE Pack<E, kSize> Load(Strip strip, int64_t start) const {
    if constexpr (std::is_same_v<E, T>) {
      if (IsPack(strip, start)) return Pack<T>::Load(strip.From(start).data);
    }
    return Pack<E, kSize>::From([&](int k) {
      return start + k < width_
                 ? *reinterpret_cast<const E*>(strip.From(start + k).data)
                 : E{};
    });
  }

  INFINI_OPS_INLINE Weights LoadWeights(int64_t start) const {
    if (!weight_.data) return Weights::Filled(1);
    switch (weight_.dtype) {
      case DataType::kFloat16:
        return LoadWeightsOf<vendor::Float16>(start);
      case DataType::kBFloat16:
        return LoadWeightsOf<vendor::BFloat16>(start);
      case DataType::kFloat32:
        return LoadWeightsOf<float>(start);
      default:
        return LoadWeightsOf<double>(start);
    }
  }

  template <class W>
  INFINI_OPS_INLINE Weights LoadWeightsOf(int64_t start) const {
    const Pack<W, kSize> pack = Load<W>(weight_, start);
    return Weights::From([&](int k) { return Cast<Value>(pack[k]); });
  }

  int64_t width_;
  Strip out_;
  Strip input_;
  Strip weight_;
  RowSum<Value> sum_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROWS_CUH_
