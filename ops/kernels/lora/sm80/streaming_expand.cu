// The expand on tensor cores. K is only the rank, so the time goes into reading
// and writing the output. A tile's inputs stay in shared memory, and each warp
// streams strips of the weights and of the output through its registers.

#include <cstdint>
#include <type_traits>

#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/gpu/tile_scheduler.cuh"
#include "ops/kernels/lora/sm80/expand_mma.cuh"
#include "ops/kernels/lora/sm80/kernels.h"
#include "platforms/gpu/element.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kChunk = 4 * kDepth;
// A tile has kMTiles times an MMA's tokens.
constexpr int kMmaTokens = 16, kMTiles = 2;
using Scheduler = TileScheduler<kMTiles * kMmaTokens>;

// Each lane of a quad has a pack of a strip's columns. They are shuffled so
// that MMA j gives it pair j.
constexpr int kPairs = 4, kSize = 2 * kPairs, kStrip = 4 * kSize;
constexpr int kSweep = kWarps * kStrip;  // A block's strips.

// An M tile's inputs in one chunk.
template <class Mma>
using Fragments = Pack<uint32_t>[Mma::kSteps][kWarp];

// Fills `staged`, which is [chunk][m_tile]. All threads call it.
template <class Mma>
INFINI_OPS_INLINE void StageInputs(const View2D& input, int depth,
                                   const Tile& tile, Fragments<Mma>* staged) {
#pragma unroll 1
  for (int i = threadIdx.x / kWarp; i / kMTiles * kChunk < depth; i += kWarps) {
    const int top = i % kMTiles * kMmaTokens;
    if (top >= tile.count) continue;
    const int k = i / kMTiles * kChunk + Lane() % 4 * kDepth;
    LaneInputs x;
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
        x[n % 2][n / 2] = CastTo<float>(rows[n % 2][n / 2]);
    });
    Fragment steps[Mma::kSteps];
    Mma::Split(x, steps);
#pragma unroll
    for (int step = 0; step < Mma::kSteps; ++step) {
      staged[i][step][Lane()] =
          Pack<uint32_t>::From([&](int n) { return steps[step][n]; });
    }
  }
  __syncthreads();
}

// A warp's weights, chunk by chunk and then strip by strip. It loads one chunk
// ahead.
template <class T>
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

  INFINI_OPS_INLINE void Next(Pack<T> (&to)[kPairs]) {
#pragma unroll
    for (int j = 0; j < kPairs; ++j) to[j] = packs_[j];
    first_k_ += kChunk;
    if (first_k_ >= depth_) {
      first_k_ = 0;
      line_ += kSweep * stride_;
      columns_ -= kSweep;
    }
    Load();
  }

 private:
  INFINI_OPS_INLINE void Load() {
    const int k = first_k_ + Lane() % 4 * kDepth;
    const char* from = line_ + k * sizeof(T);
#pragma unroll
    for (int j = 0; j < kPairs; ++j, from += 2 * stride_)
      packs_[j] = columns_ > 0 && k < depth_ ? Pack<T>::Load(from) : Pack<T>{};
  }

  const char* line_;
  int64_t stride_;
  int depth_, columns_, first_k_ = 0;
  Pack<T> packs_[kPairs];
};

template <class Mma>
INFINI_OPS_INLINE void MultiplyMTile(
    const Fragments<Mma>& inputs,
    const Pack<typename Mma::T> (&weights)[kPairs], float (&sums)[kPairs][4]) {
#pragma unroll
  for (int step = 0; step < Mma::kSteps; ++step) {
    const Pack<uint32_t> x = inputs[step][Lane()];
#pragma unroll
    for (int j = 0; j < kPairs; ++j)
      Mma::Step(step, {x[0], x[1], x[2], x[3]}, weights[j], sums[j]);
  }
}

// All threads call it, for a slice's columns from `left` to `right`.
template <class Mma>
INFINI_OPS_INLINE void Expand(const LoraGemm& p, const LoraGemm::Slice& slice,
                              const Tile& tile, int left, int right,
                              Fragments<Mma>* staged) {
  using T = typename Mma::T;
  constexpr int kRows = 2 * kMTiles;  // Of a lane.
  const auto row_at = [&](int i) {
    const int64_t token = tile.tokens[min(i, tile.count - 1)];
    return reinterpret_cast<T*>(slice.out[token].data);
  };
  const int depth = p.k;
  left += threadIdx.x / kWarp * kStrip;
  WeightStream<T> stream(slice.weights[tile.adapter], depth, left, right);
  // Each lane asks the cache for one token's next strip.
  const T* const ahead =
      p.adds && Lane() < tile.count ? row_at(Lane()) : nullptr;
  if (ahead && left < right) vendor::PrefetchLine(ahead + left);
  StageInputs<Mma>(slice.input, depth, tile, staged);

  T* rows[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) rows[i] = row_at(Lane() / 4 + 8 * i);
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

    float sums[kMTiles][kPairs][4] = {};
    const Fragments<Mma>* chunk = staged;
#pragma unroll 1
    for (int k = 0; k < depth; k += kChunk, chunk += kMTiles) {
      Pack<T> weights[kPairs];
      stream.Next(weights);
      MultiplyMTile<Mma>(chunk[0], weights, sums[0]);
      if (tile.count > kMmaTokens)
        MultiplyMTile<Mma>(chunk[1], weights, sums[1]);
    }

#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const Pack<T> addend = addends[i].Now();
      const auto result = [&](int n) {
        return sums[i / 2][n / 2][i % 2 * 2 + n % 2] + CastTo<float>(addend[n]);
      };
      const auto results = Pack<uint32_t>::From([&](int j) {
        return vendor::RoundPair<T>(result(2 * j), result(2 * j + 1));
      });
      if (8 * i < count) results.Store(rows[i] + column);
    }
  }
}

// The staged inputs follow the scheduler's shared memory.
template <class Mma>
__global__ void __launch_bounds__(kThreads, 2)
    StreamingExpandKernel(const __grid_constant__ LoraGemm p,
                          const Scheduler scheduler, const int width) {
  if constexpr (vendor::kHasMma) {
    auto& shared = vendor::DynamicShared<Scheduler::Shared>();
    const Tile tile = scheduler.FindTile(p, shared);
    if (tile.count == 0) return;
    const LoraGemm::ColumnTile at = p.ColumnTileAt(tile.column_tile, width);
    const LoraGemm::Slice& slice = p.slices[at.slice];
    Expand<Mma>(p, slice, tile, at.left, min(at.left + width, slice.n),
                reinterpret_cast<Fragments<Mma>*>(&shared + 1));
  }
}

struct ExpandKernel {
  template <class Mma>
  static ExpandKernel With(const LoraGemm& p) {
    return {StreamingExpandKernel<Mma>,
            static_cast<int64_t>(sizeof(Scheduler::Shared) +
                                 DivideUp(p.k, kChunk) * kMTiles *
                                     sizeof(Fragments<Mma>))};
  }

  static ExpandKernel For(const LoraGemm& p) {
    const bool is_one_type = p.input_dtype() == p.weight_dtype();
    if (p.weight_dtype() == DataType::kFloat16) {
      return is_one_type ? With<HalfMma<vendor::Float16, 1>>(p)
                         : With<Tf32Mma>(p);
    }
    return is_one_type ? With<HalfMma<vendor::BFloat16, 1>>(p)
                       : With<HalfMma<vendor::BFloat16, 3>>(p);
  }

  void (*function)(LoraGemm, Scheduler, int);
  int64_t shared_bytes;
};

// A wider tile finds and stages its tokens for more columns, but a small batch
// needs narrow ones to fill the GPU.
int WidthFor(const LoraGemm& p) {
  const int enough = 4 * vendor::PropertiesOf(p.device).sm_count;
  int width = kSweep;
  while (width < 4 * kSweep &&
         Scheduler(p, p.ColumnTiles(width)).tiles() > enough)
    width *= 2;
  return width;
}

}  // namespace
}  // namespace lora

bool SupportsStreamingExpand(const LoraGemm& p) {
  const DataType dtype = p.weight_dtype();
  if (p.is_shrink || !kHalves.contains(dtype) || !IsInPacks(p) || SuitsBgmv(p))
    return false;
  for (const LoraGemm::Slice& slice : p.used_slices()) {
    if (slice.out.first.dtype != dtype || !HasRowsInPacks(slice.out, slice.n))
      return false;
  }
  const vendor::DeviceProperties properties = vendor::PropertiesOf(p.device);
  return properties.has_mma &&
         lora::ExpandKernel::For(p).shared_bytes <= properties.MaxSharedBytes();
}

Status RunStreamingExpand(const LoraGemm& p) {
  const auto kernel = lora::ExpandKernel::For(p);
  const int width = lora::WidthFor(p);
  const lora::Scheduler scheduler(p, p.ColumnTiles(width));
  return scheduler.Launch(p.device, kernel.function, /*splits=*/1,
                          kernel.shared_bytes, p, scheduler, width);
}

}  // namespace infini::ops::gpu
