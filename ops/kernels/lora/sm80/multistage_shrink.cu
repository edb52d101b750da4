// The shrink on the multistage mainloop. Operand A is the weights of all
// slices, one below the other, so the tokens are read once.

#include <cstdint>

#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "ops/kernels/lora/gpu/epilogue.cuh"
#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/gpu/tile_scheduler.cuh"
#include "ops/kernels/lora/sm80/kernels.h"
#include "ops/kernels/lora/sm80/split_k.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

using multistage::kColumns;
static_assert(kThreads == multistage::kThreads);

template <int kRows, class T>
using Mainloop = multistage::Mainloop<kRows, multistage::Plain<T>>;

template <int kRows, class T>
struct Shared {
  typename Mainloop<kRows, T>::Shared mainloop;
  typename TileScheduler<kRows>::Shared scheduler;
};

// A column of the joined slices. Its slice is null past the last.
struct Column {
  INFINI_OPS_INLINE Column(const LoraGemm& p, const Tile& tile, int line) {
    const uint32_t joined = tile.column_tile * kColumns + line;
    const uint32_t rank = p.slices[0].n, i = joined / rank;
    slice = i < p.slice_count ? &p.slices[i] : nullptr;
    index = joined - i * rank;
  }

  const LoraGemm::Slice* slice;
  int index;
};

template <int kRows, class T>
INFINI_OPS_INLINE void Multiply(const LoraGemm& p, const Tile& tile,
                                typename Mainloop<kRows, T>::Shared& shared) {
  using Loop = Mainloop<kRows, T>;
  const int bytes = p.k * sizeof(T);
  const auto weights_of = [&](int line) -> const char* {
    const Column column(p, tile, line);
    return column.slice ? column.slice->weights[tile.adapter][column.index].data
                        : nullptr;
  };
  const auto input_of = [&](int line) -> const char* {
    return line < tile.count ? p.slices[0].input[tile.tokens[line]].data
                             : nullptr;
  };
  Loop::Run(shared, bytes,
            multistage::LineLoader<typename Loop::TileA>(bytes, weights_of),
            multistage::LineLoader<typename Loop::TileB>(bytes, input_of),
            multistage::Plain<T>());
}

template <int kRows, class T>
__global__ void __launch_bounds__(kThreads, 2)
    MultistageShrinkKernel(const __grid_constant__ LoraGemm p,
                           const TileScheduler<kRows> scheduler) {
  if constexpr (vendor::kHasMma) {
    using Loop = Mainloop<kRows, T>;
    auto& shared = vendor::DynamicShared<Shared<kRows, T>>();
    const Tile tile = scheduler.FindTile(p, shared.scheduler);
    if (tile.count == 0) return;
    const bool has_adapter = tile.adapter >= 0;
    if (has_adapter) Multiply<kRows, T>(p, tile, shared.mainloop);
    const int j = threadIdx.x % kColumns;
    const Column column(p, tile, j);
    if (!column.slice) return;
    const View2D out = column.slice->out;
    const int end = min(tile.count, Loop::FirstRow() + Loop::OwnRows());
    for (int i = Loop::FirstRow() + threadIdx.x / kColumns; i < end;
         i += kThreads / kColumns) {
      Write(has_adapter ? shared.mainloop.accumulators[i][j] * p.scaling : 0,
            out[tile.tokens[i]].From(column.index));
    }
  }
}

int64_t JoinedColumns(const LoraGemm& p) {
  return p.slice_count * p.slices[0].n;
}

template <int kRows, class T>
Status LaunchShrink(const LoraGemm& p) {
  const TileScheduler<kRows> scheduler(p, DivideUp(JoinedColumns(p), kColumns));
  const int splits = SplitsFor(p, scheduler.tiles(), 4 * multistage::kPanel);
  return scheduler.Launch(p.device, MultistageShrinkKernel<kRows, T>, splits,
                          sizeof(Shared<kRows, T>), p, scheduler);
}

}  // namespace
}  // namespace lora

bool SupportsMultistageShrink(const LoraGemm& p) {
  return p.is_shrink && kHalves.contains(p.input_dtype()) && IsInPacks(p) &&
         lora::JoinedColumns(p) < 1 << 28 && !SuitsBgmv(p) &&
         vendor::PropertiesOf(p.device).has_mma;
}

Status RunMultistageShrink(const LoraGemm& p) {
  // Taller tiles read the weights less often, if they still fill the GPU.
  const bool is_tall =
      p.tokens / 128 * DivideUp(lora::JoinedColumns(p), lora::kColumns) >=
      vendor::PropertiesOf(p.device).sm_count;
  Status status;
  VisitDataType<kHalves>(p.input_dtype(), [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    status =
        is_tall ? lora::LaunchShrink<128, T>(p) : lora::LaunchShrink<64, T>(p);
  });
  return status;
}

}  // namespace infini::ops::gpu
