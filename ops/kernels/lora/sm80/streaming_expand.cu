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
#include "ops/kernels/lora/sm80/warp_scheduler.cuh"
#include "platforms/gpu/element.cuh"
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

// A quad of lanes has four packs of the output's columns in a strip, and four
// runs of `kDepth` along K in a chunk. So an MMA's columns and its K are
// shuffled, alike in all operands.
constexpr int kSize = 8, kStrip = 4 * kSize;
constexpr int kPairs = kSize / 2;  // MMAs across a strip.
constexpr int kBand = 16;          // Tokens of an MMA.
constexpr int kBands = 2, kHeight = kBands * kBand;

// A band's inputs in one chunk, as MMAs take them: [term][step][lane].
template <int kDepth>
using FragmentsOf = uint4[2][kDepth / 2][kWarp];

// Rounds towards zero, and never to `x` itself unless that is zero. So what is
// left has the sign of `x`, and an infinite weight gives no NaN.
INFINI_OPS_INLINE float HighTermOf(float x) {
  return x == 0 ? x : __uint_as_float(__float_as_uint(x) - 1 & 0xffffe000);
}

// Fills `inputs`, which is [chunk][band]. All threads call it.
template <int kDepth>
INFINI_OPS_INLINE void StageInputs(const View2D& input, int depth,
                                   const Tile& tile,
                                   FragmentsOf<kDepth>* inputs) {
  constexpr int kChunk = 4 * kDepth;
#pragma unroll 1
  for (int i = threadIdx.x / kWarp; i / kBands * kChunk < depth; i += kWarps) {
    const int top = i % kBands * kBand;
    if (top >= tile.count) continue;
    const int k = i / kBands * kChunk + Lane() % 4 * kDepth;
    float x[2 * kDepth];  // Two rows, in turns.
    VisitElement<kHalfAndSingle>(input.first.dtype, [&](auto* type) {
      using Input = std::remove_pointer_t<decltype(type)>;
      Pack<Input, kDepth> rows[2] = {};
#pragma unroll
      for (int n = 0, row = top + Lane() / 4; n < 2; ++n, row += 8) {
        if (row < tile.count && k < depth) {
          rows[n] = Pack<Input, kDepth>::Load(input[tile.tokens[row]].data +
                                              k * sizeof(Input));
        }
      }
#pragma unroll
      for (int n = 0; n < 2 * kDepth; ++n)
        x[n] = CastTo<float>(rows[n % 2][n / 2]);
    });
#pragma unroll
    for (int step = 0; step < kDepth / 2; ++step) {
      const float* const whole = x + 4 * step;
      const auto high =
          Pack<float>::From([&](int n) { return HighTermOf(whole[n]); });
      const auto low = Pack<uint32_t>::From(
          [&](int n) { return vendor::RoundToTf32(whole[n] - high[n]); });
      high.Store(&inputs[i][0][step][Lane()]);
      low.Store(&inputs[i][1][step][Lane()]);
    }
  }
  __syncthreads();
}

// Element `i` of a pack. For bfloat16 a cast takes two instructions.
template <class T, int kCount>
INFINI_OPS_INLINE float Widen(const Pack<T, kCount>& pack, int i) {
  if constexpr (std::is_same_v<T, vendor::BFloat16>) {
    const uint32_t pair = BitCast<Pack<uint32_t, kCount / 2>>(pack)[i / 2];
    return __uint_as_float(i % 2 ? pair & 0xffff0000 : pair << 16);
  } else {
    return CastTo<float>(pack[i]);
  }
}

// A warp's weights, chunk by chunk and then strip by strip. It loads one chunk
// ahead. MMA j gives each lane the pair j of its pack of the output.
template <class T, int kDepth>
class WeightStream {
 public:
  INFINI_OPS_INLINE WeightStream(const View2D& weights, int depth, int left,
                                 int right)
      : stride_(weights.stride), depth_(depth) {
    const int column = left + Lane() / 8 * kSize + Lane() / 4 % 2;
    line_ = weights[column].data;
    columns_ = right - column;
    Load();
  }

  INFINI_OPS_INLINE void Next(float (&to)[kPairs][kDepth]) {
#pragma unroll
    for (int n = 0; n < kPairs * kDepth; ++n)
      to[n / kDepth][n % kDepth] = Widen(packs_[n / kDepth], n % kDepth);
    first_k_ += 4 * kDepth;
    if (first_k_ >= depth_) {
      first_k_ = 0;
      line_ += kWarps * kStrip * stride_;
      columns_ -= kWarps * kStrip;
    }
    Load();
  }

 private:
  INFINI_OPS_INLINE void Load() {
    const int k = first_k_ + Lane() % 4 * kDepth;
    const char* from = line_ + k * sizeof(T);
#pragma unroll
    for (int j = 0; j < kPairs; ++j, from += 2 * stride_) {
      packs_[j] = columns_ > 0 && k < depth_ ? Pack<T, kDepth>::Load(from)
                                             : Pack<T, kDepth>{};
    }
  }

  const char* line_;
  int64_t stride_;
  int depth_, columns_, first_k_ = 0;
  Pack<T, kDepth> packs_[kPairs];
};

template <int kDepth>
INFINI_OPS_INLINE void MultiplyBand(const FragmentsOf<kDepth>& inputs,
                                    const float (&weights)[kPairs][kDepth],
                                    float (&sums)[kPairs][4]) {
#pragma unroll
  for (int n = 0; n < kDepth; ++n) {
    const int term = n % 2, step = n / 2;
    const uint4 x = inputs[term][step][Lane()];
#pragma unroll
    for (int j = 0; j < kPairs; ++j)
      vendor::MmaTf32(sums[j], x, weights[j][2 * step],
                      weights[j][2 * step + 1]);
  }
}

// All threads call it, for a slice's columns from `left` to `right`.
template <class T, int kDepth>
INFINI_OPS_INLINE void Expand(const LoraGemm& p, const LoraGemm::Slice& slice,
                              const Tile& tile, int left, int right,
                              FragmentsOf<kDepth>* inputs, int prefetches) {
  constexpr int kRows = 2 * kBands;  // Of a lane.
  constexpr int kSweep = kWarps * kStrip;
  const int depth = p.k;
  left += threadIdx.x / kWarp * kStrip;
  WeightStream<T, kDepth> stream(slice.weights[tile.adapter], depth, left,
                                 right);
  // Each lane asks the cache for one token's next strip.
  const T* const ahead =
      p.adds && Lane() < tile.count && prefetches
          ? reinterpret_cast<T*>(slice.out[tile.tokens[Lane()]].data)
          : nullptr;
  if (ahead && left < right) vendor::PrefetchLine(ahead + left);
  StageInputs<kDepth>(slice.input, depth, tile, inputs);

  T* rows[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int row = min(Lane() / 4 + 8 * i, tile.count - 1);
    rows[i] = reinterpret_cast<T*>(slice.out[tile.tokens[row]].data);
  }
#pragma unroll 1
  for (; left < right; left += kSweep) {
    const int column = left + Lane() % 4 * kSize;
    const int count = column < right ? tile.count - Lane() / 4 : 0;
    Pack<T> addends[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      addends[i] = p.adds && 8 * i < count ? Pack<T>::Load(rows[i] + column)
                                           : Pack<T>::Filled(CastTo<T>(-0.0f));
    }
    if (ahead && left + kSweep < right)
      vendor::PrefetchLine(ahead + left + kSweep);

    float sums[kBands][kPairs][4] = {};
    const FragmentsOf<kDepth>* chunk = inputs;
#pragma unroll 1
    for (int k = 0; k < depth; k += 4 * kDepth, chunk += kBands) {
      float weights[kPairs][kDepth];
      stream.Next(weights);
      MultiplyBand(chunk[0], weights, sums[0]);
      if (tile.count > kBand) MultiplyBand(chunk[1], weights, sums[1]);
    }

#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const Pack<T> addend = addends[i].Now();
      const auto result = [&](int n) {
        return sums[i / 2][n / 2][i % 2 * 2 + n % 2] + Widen(addend, n);
      };
      const auto results = Pack<uint32_t>::From([&](int j) {
        return vendor::RoundPair<T>(result(2 * j), result(2 * j + 1));
      });
      if (8 * i < count) results.Store(rows[i] + column);
    }
  }
}

template <class T, int kDepth, class Scheduler, int kBlocks = 2>
__global__ void __launch_bounds__(kThreads, kBlocks)
    StreamingExpandKernel(const __grid_constant__ LoraGemm p,
                          const Scheduler scheduler, const int width,
                          const int prefetches) {
  if constexpr (vendor::kHasMma) {
    auto& shared = vendor::DynamicShared<typename Scheduler::Shared>();
    const Tile tile = scheduler.FindTile(p, shared);
    if (tile.count == 0) return;
    const LoraGemm::ColumnTile at = p.ColumnTileAt(tile.column_tile, width);
    const LoraGemm::Slice& slice = p.slices[at.slice];
    Expand<T, kDepth>(p, slice, tile, at.left, min(at.left + width, slice.n),
                      reinterpret_cast<FragmentsOf<kDepth>*>(&shared + 1),
                      prefetches);
  }
}

int64_t SharedBytesOf(const LoraGemm& p) {
  return sizeof(TileScheduler<kHeight>::Shared) +
         DivideUp(p.k, 32) * kBands * sizeof(FragmentsOf<8>);
}

template <class T, int kDepth, class Scheduler = TileScheduler<kHeight>,
          int kBlocks = 2>
Status LaunchExpand(const LoraGemm& p) {
  const int width = Knob("WIDTH", p.tokens <= 256 ? 256 : 1024);
  const Scheduler scheduler(p, p.ColumnTiles(width));
  return scheduler.Launch(p.device,
                          StreamingExpandKernel<T, kDepth, Scheduler, kBlocks>,
                          /*splits=*/1, SharedBytesOf(p), p, scheduler, width,
                          Knob("EPREFETCH", 3));
}

}  // namespace
}  // namespace lora

bool SupportsStreamingExpand(const LoraGemm& p) {
  const DataType dtype = p.weight_dtype();
  if (p.is_shrink || !kHalves.contains(dtype) || !IsInPacks(p)) return false;
  for (const LoraGemm::Slice& slice : p.used_slices()) {
    if (slice.out.first.dtype != dtype || !HasRowsInPacks(slice.out, slice.n))
      return false;
  }
  const vendor::DeviceProperties properties = vendor::PropertiesOf(p.device);
  return properties.has_mma && p.tokens > lora::Knob("FEW", 4) &&
         lora::SharedBytesOf(p) <= properties.MaxSharedBytes();
}

Status RunStreamingExpand(const LoraGemm& p) {
  using B = vendor::BFloat16;                      // KNOB
  using W = lora::WarpScheduler<32>;               // KNOB
  const int v = lora::Knob("V", 0);                // KNOB
  if (v == 1) return lora::LaunchExpand<B, 8>(p);  // KNOB
  if (v == 2)
    return lora::LaunchExpand<B, 4, lora::TileScheduler<32>, 3>(p);  // KNOB
  if (v == 3) return lora::LaunchExpand<B, 4, W>(p);                 // KNOB
  if (v == 4) return lora::LaunchExpand<B, 4, W, 3>(p);              // KNOB
  Status status;
  VisitDataType<kHalves>(p.weight_dtype(), [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    status = lora::LaunchExpand<T, 4>(p);
  });
  return status;
}

}  // namespace infini::ops::gpu
