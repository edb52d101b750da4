// The expand on tensor cores. K is only the rank, so the time goes into reading
// and writing the output. A tile's inputs stay in shared memory, and each warp
// streams strips of the weights and of the output through its registers.
//
// It multiplies in TF32, which holds both half types exactly. A float32 input
// is split into two terms, and so keeps float32's accuracy.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/gpu/tile_scheduler.cuh"
#include "ops/kernels/lora/sm80/kernels.h"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace vendor {

__device__ __forceinline__ uint32_t RoundToTf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

__device__ __forceinline__ void MmaTf32(float* sums, uint4 a, float b0,
                                        float b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(__float_as_uint(b0)),
        "r"(__float_as_uint(b1)));
}

}  // namespace vendor
namespace lora {
namespace {

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kThreads = 256, kWarps = kThreads / kWarp;

// A quad of lanes has four packs: of the output's columns in a strip, or of K
// in a chunk. So an MMA's columns and its K are shuffled, alike in all
// operands.
constexpr int kSize = 8, kStrip = 4 * kSize, kChunk = 4 * kSize;
constexpr int kPairs = kSize / 2;  // MMAs across a strip, and along a chunk.
constexpr int kBand = 16;          // Tokens of an MMA.

// A band's inputs in one chunk, as MMAs take them: [term][step][lane].
using Fragments = uint4[2][kPairs][kWarp];

// Rounds towards zero, and never to `x` itself unless that is zero. So what is
// left has the sign of `x`, and an infinite weight gives no NaN.
INFINI_OPS_INLINE float HighTermOf(float x) {
  return x == 0 ? x : __uint_as_float(__float_as_uint(x) - 1 & 0xffffe000);
}

template <class T, int kBands>
class Expander {
 public:
  INFINI_OPS_INLINE Expander(const LoraGemm& p, const LoraGemm::Slice& slice,
                             const Tile& tile, Fragments* inputs)
      : p_(p),
        slice_(slice),
        tile_(tile),
        inputs_(inputs),
        weights_(slice.weights[tile.adapter]),
        k_(p.k),
        terms_(slice.input.first.dtype == DataType::kFloat32 ? 2 : 1) {}

  // All threads call it, for the columns from `left` to `right`.
  INFINI_OPS_INLINE void Run(int left, int right, int prefetches) const {
    left += threadIdx.x / kWarp * kStrip;
    if (prefetches & 1) Prefetch(left, right);
    StageInputs();
    __syncthreads();
#pragma unroll 1
    for (; left < right; left += kWarps * kStrip) {
      if (prefetches & 2) Prefetch(left + kWarps * kStrip, right);
      RunStrip(left, right);
    }
  }

 private:
  using Weights = Pack<T>[kPairs];

  INFINI_OPS_INLINE void Prefetch(int left, int right) const {
    if (left >= right) return;
    if (left + Lane() < right) {
#pragma unroll 1
      for (int k = 0; k < k_; k += 128 / sizeof(T))
        vendor::PrefetchLine(weights_[left + Lane()].data + k * sizeof(T));
    }
#pragma unroll
    for (int i = Lane(); i < kBands * kBand; i += kWarp) {
      if (p_.adds && i < tile_.count)
        vendor::PrefetchLine(OutOf(i) + left * sizeof(T));
    }
  }

  INFINI_OPS_INLINE char* OutOf(int i) const {
    return slice_.out[tile_.tokens[i]].data;
  }

  INFINI_OPS_INLINE void StageInputs() const {
#pragma unroll 1
    for (int i = threadIdx.x / kWarp; i / kBands * kChunk < k_; i += kWarps) {
      const int top = i % kBands * kBand;
      if (top >= tile_.count) continue;
      const int k = i / kBands * kChunk + Lane() % 4 * kSize;
      float x[2][kSize];
      VisitElement<kHalfAndSingle>(slice_.input.first.dtype, [&](auto* type) {
        using Input = std::remove_pointer_t<decltype(type)>;
        Pack<Input, kSize> packs[2] = {};
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int row = top + half * 8 + Lane() / 4;
          if (row < tile_.count && k < k_) {
            packs[half] = Pack<Input, kSize>::Load(
                slice_.input[tile_.tokens[row]].data + k * sizeof(Input));
          }
        }
#pragma unroll
        for (int n = 0; n < 2 * kSize; ++n)
          x[n / kSize][n % kSize] = CastTo<float>(packs[n / kSize][n % kSize]);
      });
#pragma unroll
      for (int step = 0; step < kPairs; ++step) {
        const auto whole = Pack<float>::From(
            [&](int n) { return x[n % 2][2 * step + n / 2]; });
        const auto high = Pack<float>::From([&](int n) {
          return terms_ == 1 ? whole[n] : HighTermOf(whole[n]);
        });
        high.Store(&inputs_[i][0][step][Lane()]);
        Pack<uint32_t>::From([&](int n) {
          return vendor::RoundToTf32(whole[n] - high[n]);
        }).Store(&inputs_[i][1][step][Lane()]);
      }
    }
  }

  // MMA j gives each lane the pair j of its pack of the output.
  INFINI_OPS_INLINE void LoadWeights(int left, int right, int first_k,
                                     Weights& to) const {
    const int column = left + Lane() / 8 * kSize + Lane() / 4 % 2;
    const int k = first_k + Lane() % 4 * kSize;
    const char* const from = weights_[column].data + k * sizeof(T);
#pragma unroll
    for (int j = 0; j < kPairs; ++j) {
      to[j] = column < right && k < k_
                  ? Pack<T>::Load(from + 2 * j * weights_.stride)
                  : Pack<T>{};
    }
  }

  INFINI_OPS_INLINE void MultiplyBand(const Fragments& inputs,
                                      const Weights& weights,
                                      float (&sums)[kPairs][4]) const {
#pragma unroll
    for (int term = 0; term < 2; ++term) {
      if (term == terms_) break;
#pragma unroll
      for (int step = 0; step < kPairs; ++step) {
        const uint4 x = inputs[term][step][Lane()];
#pragma unroll
        for (int j = 0; j < kPairs; ++j) {
          vendor::MmaTf32(sums[j], x, CastTo<float>(weights[j][2 * step]),
                          CastTo<float>(weights[j][2 * step + 1]));
        }
      }
    }
  }

  INFINI_OPS_INLINE void RunStrip(int left, int right) const {
    const int column = left + Lane() % 4 * kSize;
    const int rows = column < right ? tile_.count : 0;
    Weights next;
    LoadWeights(left, right, 0, next);
    Pack<T> addends[2 * kBands];
#pragma unroll
    for (int i = 0, row = Lane() / 4; i < 2 * kBands; ++i, row += 8) {
      addends[i] = p_.adds && row < rows
                       ? Pack<T>::Load(OutOf(row) + column * sizeof(T))
                       : Pack<T>::Filled(CastTo<T>(-0.0f));
    }

    float sums[kBands][kPairs][4] = {};
#pragma unroll 1
    for (int chunk = 0; chunk * kChunk < k_; ++chunk) {
      const Weights weights = {next[0], next[1], next[2], next[3]};
      LoadWeights(left, right, (chunk + 1) * kChunk, next);
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        if (band * kBand < tile_.count)
          MultiplyBand(inputs_[chunk * kBands + band], weights, sums[band]);
      }
    }

#pragma unroll
    for (int i = 0, row = Lane() / 4; i < 2 * kBands; ++i, row += 8) {
      if (row >= rows) break;
      const Pack<T> addend = addends[i].Now();
      const auto result = [&](int n) {
        return sums[i / 2][n / 2][i % 2 * 2 + n % 2] + CastTo<float>(addend[n]);
      };
      Pack<uint32_t>::From([&](int j) {
        return vendor::RoundPair<T>(result(2 * j), result(2 * j + 1));
      }).Store(OutOf(row) + column * sizeof(T));
    }
  }

  const LoraGemm& p_;
  const LoraGemm::Slice& slice_;
  const Tile& tile_;
  Fragments* inputs_;  // [chunk][band]
  View2D weights_;
  int k_, terms_;
};

template <class T, int kBands>
__global__ void __launch_bounds__(kThreads, 2)
    StreamingExpandKernel(const __grid_constant__ LoraGemm p,
                          const TileScheduler<kBands * kBand> scheduler,
                          const int width, const int prefetches) {
  using Scheduler = TileScheduler<kBands * kBand>;
  if constexpr (vendor::kHasMma) {
    auto& shared = vendor::DynamicShared<typename Scheduler::Shared>();
    scheduler.ForEachTile(p, shared, [&](const Tile& tile) {
      const LoraGemm::ColumnTile at = p.ColumnTileAt(tile.column_tile, width);
      const LoraGemm::Slice& slice = p.slices[at.slice];
      Expander<T, kBands>(p, slice, tile,
                          reinterpret_cast<Fragments*>(&shared + 1))
          .Run(at.left, min(at.left + width, slice.n), prefetches);
    });
  }
}

template <int kBands>
int64_t SharedBytesOf(const LoraGemm& p) {
  return sizeof(typename TileScheduler<kBands * kBand>::Shared) +
         DivideUp(p.k, kChunk) * kBands * sizeof(Fragments);
}

template <class T, int kBands>
Status LaunchExpand(const LoraGemm& p) {
  const int width = Knob("WIDTH", p.tokens <= 256 ? 256 : 1024);
  const TileScheduler<kBands * kBand> scheduler(p, p.ColumnTiles(width));
  return LaunchWithShared(p.device, StreamingExpandKernel<T, kBands>,
                          GridFor(scheduler.tiles()), kThreads,
                          SharedBytesOf<kBands>(p), p, scheduler, width,
                          Knob("EPREFETCH", 3));
}

}  // namespace
}  // namespace lora

bool SupportsStreamingExpand(const LoraGemm& p) {
  const DataType dtype = p.slices[0].weights.first.first.dtype;
  if (p.is_shrink || !kHalves.contains(dtype) || !IsInPacks(p)) return false;
  for (const LoraGemm::Slice& slice : p.used_slices()) {
    if (slice.out.first.dtype != dtype || !HasRowsInPacks(slice.out, slice.n))
      return false;
  }
  const vendor::DeviceProperties properties = vendor::PropertiesOf(p.device);
  return properties.has_mma && p.tokens > lora::Knob("FEW", 4) &&
         lora::SharedBytesOf<2>(p) <= properties.MaxSharedBytes();
}

Status RunStreamingExpand(const LoraGemm& p) {
  if (lora::Knob("BANDS", 2) == 4)                      // KNOB
    return lora::LaunchExpand<vendor::BFloat16, 4>(p);  // KNOB
  return p.slices[0].out.first.dtype == DataType::kFloat16
             ? lora::LaunchExpand<vendor::Float16, 2>(p)
             : lora::LaunchExpand<vendor::BFloat16, 2>(p);
}

}  // namespace infini::ops::gpu
