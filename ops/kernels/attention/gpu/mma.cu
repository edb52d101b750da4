#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/gpu/mma_mainloop.cuh"
#include "ops/kernels/attention/gpu/tile_scheduler.cuh"

namespace infini::ops::gpu {
namespace {

template <class Mainloop>
__global__ void __launch_bounds__(Mainloop::kThreads, Mainloop::kSmBlocks)
    MmaKernel(const Attention attention, const Schedule schedule) {
  __shared__ typename Mainloop::Shared shared;
  __shared__ Census<int> census;
  __shared__ Tile tile;
  vendor::GridDependencySync();
  TileScheduler<int, Mainloop::kRows, Mainloop::kKeys> scheduler(
      attention, schedule, census, blockIdx.x);
  for (;;) {
    const Tile next = scheduler.Next();
    __syncthreads();
    if (threadIdx.x == 0) tile = next;
    __syncthreads();
    if (tile.rows == 0) return;
    Mainloop(attention, schedule, tile, shared).Run();
  }
}

template <class Mainloop, class Visit>
auto VisitWith(const Attention& attention, Visit visit) {
  Workers workers{};
  workers.max_swizzle = 4;
  workers.count =
      std::max(Mainloop::kSmBlocks * vendor::SmCount(attention.device),
               workers.max_swizzle);
  workers.tile_rows = Mainloop::kRows;
  workers.span_keys = Mainloop::kKeys;
  workers.key_alignment = workers.tile_overhead = 1;
  workers.least_split = 2;
  workers.split_all = Mainloop::kRows == mma::kSide;
  workers.unsplit_spans = workers.split_all ? 4 : 8;
  return visit(MmaKernel<Mainloop>, Mainloop::kThreads,
               Schedule(attention, workers));
}

// Returns `visit(kernel, threads, schedule)`.
template <class T, class Visit>
auto VisitKernelAs(const Attention& a, Visit visit) {
  const int64_t size = std::max(a.head_size, a.value_size);
  const int64_t rows = LikelyRows(a);
  const bool decodes = rows <= 2 * mma::kSide;
  if (size <= 64) {
    return decodes ? VisitWith<MmaMainloop<T, 64, 64, 64, 1, 4, 4>>(a, visit)
                   : VisitWith<MmaMainloop<T, 64, 64, 64, 8, 1, 2>>(a, visit);
  }
  if (size <= 128) {
    return decodes ? VisitWith<MmaMainloop<T, 128, 128, 64, 1, 4, 3>>(a, visit)
                   : VisitWith<MmaMainloop<T, 128, 128, 64, 8, 1, 1>>(a, visit);
  }
  if (size <= 192 && a.value_size <= 128 && !decodes)
    return VisitWith<MmaMainloop<T, 192, 128, 48, 8, 1, 1>>(a, visit);
  if (size <= 256) {
    return decodes ? VisitWith<MmaMainloop<T, 256, 256, 32, 1, 4, 2>>(a, visit)
                   : VisitWith<MmaMainloop<T, 256, 256, 32, 8, 1, 1>>(a, visit);
  }
  return rows <= mma::kSide
             ? VisitWith<MmaMainloop<T, 576, 512, 16, 1, 8, 1>>(a, visit)
             : VisitWith<MmaMainloop<T, 576, 512, 16, 2, 4, 1>>(a, visit);
}

template <class Visit>
auto VisitKernel(const Attention& attention, Visit visit) {
  return attention.dtype == DataType::kFloat16
             ? VisitKernelAs<vendor::Float16>(attention, visit)
             : VisitKernelAs<vendor::BFloat16>(attention, visit);
}

}  // namespace

bool SupportsMmaAttention(const Attention& a) {
  const auto fits = [](int64_t size, int64_t most) {
    return 0 < size && size <= most && size % 8 == 0;
  };
  return kHalves.contains(a.dtype) && a.compute_type() == DataType::kFloat32 &&
         !a.mask && !a.are_scaled_latents && fits(a.head_size, 576) &&
         fits(a.value_size, 512) && HasFittingLayout(a) && HasFittingCounts(a);
}

size_t MmaAttentionWorkspace(const Attention& attention) {
  return VisitKernel(attention, [](auto*, int, const Schedule& schedule) {
    return Workspace::SizeFor(schedule.bytes());
  });
}

Status RunMmaAttention(const Attention& given) {
  Attention attention = given;
  for (int64_t* side : {&attention.window_left, &attention.window_right})
    *side = std::min<int64_t>(*side, 2 * kMaxLength);
  if (attention.query_starts)
    INFINI_OPS_RETURN_IF_ERROR(ClearPaddingTokens(attention));
  return VisitKernel(attention,
                     [&](auto* kernel, int threads, Schedule schedule) {
                       return schedule.Run(attention, [&] {
                         return Launch(attention.device, kernel, schedule.grid,
                                       threads, attention, schedule);
                       });
                     });
}

}  // namespace infini::ops::gpu
