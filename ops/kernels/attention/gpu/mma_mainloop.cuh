// The attention mainloop for any vendor, on platforms/gpu/mma.cuh. As in
// FlashAttention-2, a warp keeps 16 rows of queries and of sums in registers. A
// step's values load while its scores are computed, and the next keys while the
// values are summed.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/mma_loader.cuh"
#include "ops/kernels/attention/gpu/mma_softmax.cuh"

namespace infini::ops::gpu {

// Heads are padded to `kHead` and `kValue`. A step's keys and values have 36
// KiB. The warps lie `kDown` along the rows. The `kAcross` that share rows each
// compute all their scores, and a part of their columns. An SM of an H100 holds
// `kBlocks`.
template <class T, int kHead, int kValue, int kStepKeys, int kDown, int kAcross,
          int kBlocks>
class MmaMainloop {
 public:
  static constexpr int kThreads = kDown * kAcross * vendor::kWarpWidth;
  static constexpr int kRows = kDown * mma::kSide;
  static constexpr int kKeys = kStepKeys;
  static constexpr int kSmBlocks = kBlocks;

  using KeyLoader = RowLoader<T, kThreads, kKeys, kHead>;
  using ValueLoader = RowLoader<T, kThreads, kKeys, kValue>;

  // The threads look up so many keys at once.
  static constexpr int kLookups = std::min(kThreads, 256) / kKeys * kKeys;

  struct Shared {
    alignas(16) typename KeyLoader::Rows keys;
    alignas(16) typename ValueLoader::Rows values;
    // Rings, with room for two lookups.
    const char* key_rows[2 * kLookups];
    const char* value_rows[2 * kLookups];
  };

  INFINI_OPS_INLINE MmaMainloop(const Attention& attention,
                                const Schedule& schedule, const Tile& tile,
                                Shared& shared)
      : attention_(attention),
        tile_(tile),
        shared_(shared),
        softmax_(attention, schedule, tile, FirstRow()) {}

  INFINI_OPS_INLINE void Run() {
    const DataType dtype = attention_.kv_dtype;
    const int begin = tile_.keys.begin, count = tile_.keys.end - begin;
    KeyLoader keys;
    ValueLoader values;
    LoadQueries();
    LookUp(0);
    __syncthreads();
    keys.Load(shared_.key_rows, attention_.head_size, dtype);
#pragma unroll 1
    for (int done = 0; done < count; done += kKeys) {
      keys.Store(shared_.keys, dtype);
      values.Load(&shared_.value_rows[InRing(done)], attention_.value_size,
                  dtype);
      __syncthreads();
      if ((done + kKeys) % kLookups == 0) LookUp(done + kKeys);
      const bool works = softmax_.SeesAny(begin + done);
      typename Softmax::Scores scores = {};
      if (works) MultiplyKeys(scores);
      values.Store(shared_.values, dtype);
      __syncthreads();
      keys.Load(&shared_.key_rows[InRing(done + kKeys)], attention_.head_size,
                dtype);
      if (!works) continue;
      typename Softmax::Factors shrink;
      softmax_.Weigh(begin + done, &shared_.key_rows[InRing(done)], scores,
                     shrink);
      AddValues(scores, shrink);
    }
    Store();
  }

 private:
  static constexpr int kKeyTiles = kKeys / mma::kSide;
  static constexpr int kColumns = kValue / kAcross;  // Of a warp.
  using Softmax = MmaSoftmax<T, kKeyTiles>;

  static INFINI_OPS_INLINE int Warp() {
    return threadIdx.x / vendor::kWarpWidth;
  }
  static INFINI_OPS_INLINE int FirstRow() {
    return Warp() / kAcross % kDown * mma::kSide;
  }
  static INFINI_OPS_INLINE int FirstColumn() {
    return Warp() % kAcross * kColumns;
  }
  static INFINI_OPS_INLINE unsigned InRing(unsigned key) {
    return key % (2 * kLookups);
  }

  // Keys count from the tile's first.
  INFINI_OPS_INLINE void LookUp(int first) const {
    if (threadIdx.x >= kLookups) return;
    const int own = first + threadIdx.x, key = tile_.keys.begin + own;
    const KeyPlace place =
        key < tile_.keys.end
            ? attention_.Locate(tile_.sequence.As<int64_t>(), key)
            : KeyPlace{-1, 0};
    const char *&key_row = shared_.key_rows[InRing(own)],
               *&value_row = shared_.value_rows[InRing(own)];
    key_row = value_row = nullptr;
    if (place.page < 0) return;
    key_row = attention_.k.At(place.page, place.position, tile_.kv_head);
    value_row = attention_.v.At(place.page, place.position, tile_.kv_head);
  }

  INFINI_OPS_INLINE void LoadQueries() {
    const char* rows[mma::kLaneRows];
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r) {
      const auto own = softmax_.RowAt(mma::OwnRow(r));
      rows[r] = tile_.RowIn(attention_.q, own.query, own.head);
    }
    const auto load = [&](auto pair_at) {
#pragma unroll
      for (int n = 0; n < kHead / mma::kSide * mma::kLanePairs; ++n) {
        const int i = n % mma::kLanePairs, j = n / mma::kLanePairs;
        const int column = j * mma::kSide + mma::ColumnOf(2 * i);
        queries_[j].pairs[i] = column < static_cast<int>(attention_.head_size)
                                   ? pair_at(rows[mma::WhichRow(2 * i)], column)
                                   : 0;
      }
    };
    if (attention_.q_dtype == attention_.dtype) {
      return load([](const char* row, int column) {
        return ReadAt<uint32_t>(row + column * sizeof(T));
      });
    }
    load([&](const char* row, int column) {
      return WidenCodes<T>(ReadAt<uint16_t>(row + column), /*pair=*/0,
                           attention_.q_dtype == DataType::kFloat8E4M3);
    });
  }

  INFINI_OPS_INLINE void MultiplyKeys(typename Softmax::Scores& scores) const {
#pragma unroll
    for (int j = 0; j < kHead / mma::kSide; ++j) {
      vendor::Mma<kKeyTiles, mma::Order::kAlongK>(
          scores, queries_[j], &shared_.keys[0][j * mma::kSide],
          KeyLoader::kPitch);
    }
  }

  // A step is summed by itself, since an MMA may cut small terms off.
  INFINI_OPS_INLINE void AddValues(const typename Softmax::Scores& weights,
                                   const typename Softmax::Factors& shrink) {
    constexpr int kAtOnce = std::min(kColumns / mma::kSide, 2);
    mma::Operand rounded[kKeyTiles];
#pragma unroll
    for (int k = 0; k < kKeyTiles; ++k)
      rounded[k] = mma::Rounded<T>(weights[k]);
#pragma unroll
    for (int j = 0; j < kColumns / mma::kSide; j += kAtOnce) {
      mma::Sums own[kAtOnce] = {};
#pragma unroll
      for (int k = 0; k < kKeyTiles; ++k) {
        vendor::Mma<kAtOnce, mma::Order::kAcrossK>(
            own, rounded[k],
            &shared_.values[k * mma::kSide][FirstColumn() + j * mma::kSide],
            ValueLoader::kPitch);
      }
#pragma unroll
      for (int n = 0; n < kAtOnce * mma::kLaneSize; ++n) {
        const int i = n % mma::kLaneSize;
        float& sum = sums_[j + n / mma::kLaneSize][i];
        sum = MulAdd(sum, shrink[mma::WhichRow(i)], own[n / mma::kLaneSize][i]);
      }
    }
  }

  INFINI_OPS_INLINE void Store() const {
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r) {
      const float factor = softmax_.Close(r, /*stores=*/FirstColumn() == 0);
      const int row = FirstRow() + mma::OwnRow(r);
      if (row >= tile_.rows) continue;
      const auto own = softmax_.RowAt(mma::OwnRow(r));
      const View1D to = tile_.SumsOf(attention_, row, own.query, own.head);
#pragma unroll
      for (int n = 0; n < kColumns / 8; ++n) {
        const int i = 2 * (n % 2 * mma::kLaneRows + r);
        const int column =
            FirstColumn() + n / 2 * mma::kSide + mma::ColumnOf(i);
        if (column >= static_cast<int>(attention_.value_size)) break;
        const float2 pair = {sums_[n / 2][i] * factor,
                             sums_[n / 2][i + 1] * factor};
        if (to.dtype == DataType::kFloat32) {
          WriteAt(to.data + column * sizeof(float), pair);
        } else {
          WriteAt(to.data + column * sizeof(T),
                  mma::RoundPair<T>(pair.x, pair.y));
        }
      }
    }
  }

  const Attention& attention_;
  const Tile& tile_;
  Shared& shared_;
  Softmax softmax_;
  mma::Operand queries_[kHead / mma::kSide];
  mma::Sums sums_[kColumns / mma::kSide] = {};
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_MAINLOOP_CUH_
