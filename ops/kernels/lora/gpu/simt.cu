#include <cstdint>

#include "ops/kernels/gemm/gpu/simt_mainloop.cuh"
#include "ops/kernels/lora/gpu/epilogue.cuh"
#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/gpu/tile_scheduler.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

constexpr int kSide = SimtMainloop::kSide;
using Scheduler = TileScheduler<kSide>;
static_assert(kThreads == SimtMainloop::kThreads);

__global__ void __launch_bounds__(kThreads, 2)
    SimtKernel(const LoraGemm p, const Scheduler scheduler) {
  __shared__ Scheduler::Shared shared;
  const Tile tile = scheduler.FindTile(p, shared);
  if (tile.count == 0) return;
  const LoraGemm::ColumnTile at = p.ColumnTileAt(tile.column_tile, kSide);
  const LoraGemm::Slice& slice = p.slices[at.slice];
  const bool has_adapter = tile.adapter >= 0;
  const View2D weights = slice.weights[has_adapter ? tile.adapter : 0];
  SimtMainloop::Run<float>(
      has_adapter ? p.k : 0,
      SimtMainloop::Of(tile.count, slice.input,
                       [&](int i, int64_t k) {
                         return Read(slice.input[tile.tokens[i]].From(k));
                       }),
      SimtMainloop::Of(
          slice.n - at.left, weights,
          [&](int j, int64_t k) { return Read(weights[at.left + j].From(k)); }),
      [&](int i, int j, float sum) {
        const View1D out = slice.out[tile.tokens[i]].From(at.left + j);
        Write(has_adapter ? sum * p.scaling + AddendOf(p, out) : 0, out);
      });
}

}  // namespace
}  // namespace lora

Status RunSimtLoraGemm(const LoraGemm& p) {
  const lora::Scheduler scheduler(p, p.ColumnTiles(lora::kSide));
  return scheduler.Launch(p.device, lora::SimtKernel, /*splits=*/1,
                          /*shared_bytes=*/0, p, scheduler);
}

}  // namespace infini::ops::gpu
