// A row as a row-wise program sees it on a GPU.
//
// Member t of the row's team takes packs t, t + size, and so on. It reduces
// every other one in two chains, and joins them before the team does. HeldRow,
// StreamedRow and StagedRow keep that order, so they give the same bits.
//
// For a store that writes another dtype, the first two have:
//
//   ForEachResult<U>(function, visit)  Calls `visit(results, store)` for each
//       of the thread's packs, where `store(pack)` puts any pack in its place
//       in `out`.
//   team()  The row's threads.
//   ForEachGroup  As in rowwise.h. A group has the two above.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROW_OF_PACKS_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROW_OF_PACKS_CUH_

#include <array>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/row_cut.cuh"
#include "platforms/gpu/row_program.cuh"
#include "platforms/gpu/row_team.cuh"
#include "platforms/portable/row_plan.h"

namespace infini::ops::gpu {

// The step of a row's packs (row_cut.cuh). It fixes the order of a sum, so the
// layout has no part in it. The shortest rows would leave most lanes idle.
constexpr int StepFor(int64_t width, int pack_size) {
  if (width % pack_size == 0 || width < 4 * kNarrowStep) return 1;
  return width <= kMostNarrow ? kNarrowStep : kWideStep;
}

constexpr bool HasClusters(RowTuning tuning) {
  return tuning == RowTuning::kLongRows ||
         tuning == RowTuning::kLeanWithoutSums;
}

// What HeldRow and StreamedRow do to a pack.
template <class RowKernel, class T, int kElements = kPackSize<T>>
class RowOfPacks {
 public:
  using Value = Compute<T>;

  // Which row of the launch this thread has.
  static INFINI_OPS_INLINE uint32_t Index() {
    return blockIdx.x * blockDim.y + threadIdx.y;
  }

  INFINI_OPS_INLINE auto& team() { return team_; }

 protected:
  static constexpr int kSize = kElements;
  static constexpr int kParameters = RowKernel::kParameters;

  // Whether results past a row's end are seen: in `out`, or by the store.
  static constexpr bool kZeroesTheRest =
      RowKernel::kCausal || !RowKernel::kKeepsDataType;

  // The type of a row's elements, for an input of type `In`.
  template <class In>
  using Loaded = std::conditional_t<RowKernel::kWidens, float, In>;

  template <class W>
  using Parameters = std::array<Pack<W, kSize>, kParameters>;

  template <class W>
  static INFINI_OPS_INLINE Pack<W, kSize> LeftOut(int parameter) {
    return Pack<W, kSize>::Filled(CastTo<W>(LeftOutValue(parameter)));
  }

  template <class Op, size_t kCount>
  INFINI_OPS_INLINE auto Join(Op op, std::array<Value, kCount> a,
                              std::array<Value, kCount> b) {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) a[i] = op(a[i], b[i]);
    return team_.Reduce(op, a);
  }

  // Takes the first `count` elements of `pack` into `totals`.
  template <class Totals, class In, class Op, class... Functions>
  static INFINI_OPS_INLINE void Fold(Totals& totals,
                                     const Pack<In, kSize>& pack, int count,
                                     Op op, Functions... functions) {
    const auto fold = [&](Value& total, auto function) {
      Value terms[kSize];
#pragma unroll
      for (int k = 0; k < kSize; ++k)
        terms[k] = k < count ? function(pack.template As<Value>(k))
                             : Value{Op::kIdentity};
      total = op(total, InHalves(op, terms));
    };
    int i = 0;
    (fold(totals[i++], functions), ...);
  }

  // The elements past `count` become 0.
  template <class U, class In, class W, class Function>
  static INFINI_OPS_INLINE Pack<U, kSize> Map(const Pack<In, kSize>& pack,
                                              int count,
                                              const Parameters<W>& parameters,
                                              Function function) {
    return Pack<U, kSize>::From([&](int k) {
      const Value result = WithParameters<kParameters>(
          function, pack.template As<Value>(k),
          [&](auto p) { return parameters[p].template As<Value>(k); });
      return CastTo<U>(k < count ? result : Value{0});
    });
  }

  RowTeam<HasClusters(RowKernel::kTuning) && kSize == kPackSize<T> &&
          (vendor::kMaxClusterBlocks > 1)>
      team_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_OF_PACKS_CUH_
