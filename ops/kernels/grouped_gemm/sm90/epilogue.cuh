// The persistent GEMM's epilogue. A warpgroup transposes its sums through
// shared memory, so that eight threads write 128 bytes of a row. With split-K,
// the blocks of a cluster first add up each other's.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_EPILOGUE_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::persistent {

template <class Mainloop>
class Epilogue {
  using Sum = typename Mainloop::Sum;
  using Sums = Accumulators<Mainloop>;

 public:
  INFINI_OPS_INLINE Epilogue(const Consumer& c, const TileInfo& info)
      : c_(c),
        info_(info),
        is_gated_(Mainloop::kServesExperts && c.p.gate.defined()) {
    const int first = c.warp / 4 * (kColumns / 2) + Lane() % 8 * kEach;
    const View1D& out = c.p.out.outer.first;
    out_ = info.left + first < c.p.n
               ? out.From((info.left + first) >> is_gated_).data
               : nullptr;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int column = first + (is_gated_ ? i % 4 * 2 + i / 4 : i);
      factors_[i] = info.column_factors[column];
      biases_[i] = info.biases[column];
    }
  }

  INFINI_OPS_INLINE void Run(const Sums& sums, int count) const {
    gridDim.y > 1 ? ReduceSplitK(sums, count) : WriteAll(sums, count);
  }

 private:
  // A thread's part of a line: neighbouring columns, or four gates and then
  // what they scale.
  static constexpr int kEach = 8;
  using Values = Pack<Sum, kEach>;

  static constexpr int kApart = vendor::kWarpgroupThreads / 8;  // Its rows.

  static INFINI_OPS_INLINE Values ValuesIn(const float* line) {
    const float* const own = line + Lane() % 8 * 4;
    const Pack<Sum> halves[] = {Pack<Sum>::Load(own),
                                Pack<Sum>::Load(own + kSecondHalf)};
    return Values::From([&](int i) { return halves[i / 4][i % 4]; });
  }

  INFINI_OPS_INLINE void WriteAll(const Sums& sums, int count) const {
    StagedLine* const lines = c_.shared.sums[c_.warp / 4];
    const int own = c_.warp % 4 * 4 + Lane() / 8;
#pragma unroll 1
    for (int top = 0; top < count; top += kStagedRows) {
      c_.SyncWarpgroup();
      Stage(sums, top, lines);
      c_.SyncWarpgroup();
      Values totals[] = {ValuesIn(lines[own]), ValuesIn(lines[own + kApart])};
      Write(top + own, totals);
    }
  }

  // The blocks take turns, with four rows for a warp.
  INFINI_OPS_INLINE void ReduceSplitK(const Sums& sums, int count) const {
    StagedLine* const lines = c_.shared.split_sums[c_.warp / 4];
    vendor::NamedBarrierSync(3, kConsumerThreads);  // The stages are now free.
#pragma unroll 1
    for (int top = 0; top < count; top += kStagedRows)
      Stage(sums, top, lines + top);
    vendor::ClusterSync();
#pragma unroll 1
    for (int i = (c_.warp % 4 * gridDim.y + blockIdx.y) * 4 + Lane() / 8;
         i < count; i += 16 * gridDim.y) {
      Values parts[vendor::kMaxClusterBlocks] = {};
#pragma unroll
      for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
        if (block < gridDim.y)
          parts[block] = ValuesIn(vendor::InBlock(lines[i], block));
      }
      Values totals[] = {Values::From([&](int j) {
        Sum total = 0;
#pragma unroll
        for (const Values& part : parts) total += part[j];
        return total;
      })};
      Write(i, totals);
    }
    __syncwarp();
    vendor::RelaxedClusterSync();  // The others may still be reading.
  }

  // Where a line has one of the lane's two columns.
  INFINI_OPS_INLINE int PlaceOf(int which) const {
    const int row = c_.warp % 4 * 16 + ColumnInWarp<Mainloop>(which, is_gated_);
    if (!is_gated_) return row / 8 * 4 + row % 4 + row / 4 % 2 * kSecondHalf;
    // Of packed weights in halves, two warps hold the gates, and two the `up`
    // rows.
    return Mainloop::kIsPacked && c_.p.gate.has_halves()
               ? row % 32 + row / 32 * kSecondHalf
               : row / 2 + row % 2 * kSecondHalf;
  }

  // Fills the lines from the sums of the rows from `top` on. Registers have no
  // index, so this searches the `kCount` rows from `kFirst` for those.
  template <int kFirst = 0, int kCount = Mainloop::kHeight>
  INFINI_OPS_INLINE void Stage(const Sums& sums, int top,
                               StagedLine* lines) const {
    if constexpr (constexpr int kHalf = kCount / 2; kCount > kStagedRows) {
      top < kFirst + kHalf ? Stage<kFirst, kHalf>(sums, top, lines)
                           : Stage<kFirst + kHalf, kHalf>(sums, top, lines);
    } else {
#pragma unroll
      for (int i = 0; i < kStagedRows / 2; ++i) {
        lines[i / 4 * 8 + Lane() % 4 * 2 + i % 2][PlaceOf(i / 2 % 2)] =
            BitCast<float>(sums[kFirst / 2 + i]);
      }
    }
  }

  // The rows start at `first`, and are `kApart`. They share each branch.
  template <int kRows>
  INFINI_OPS_INLINE void Write(int first, const Values (&totals)[kRows]) const {
    int rows[kRows];
    float results[kRows][kEach];
#pragma unroll
    for (int n = 0; n < kRows; ++n) {
      const int i = first + n * kApart;
      rows[n] = out_ ? info_.rows[i] : -1;
      const auto of_row = RowFactors::Of<Mainloop>(c_, info_, i);
#pragma unroll
      for (int j = 0; j < kEach; ++j)
        results[n][j] = of_row.Apply(totals[n][j], factors_[j], biases_[j]);
    }
    if (!is_gated_) return Store<kEach>(results, rows);
    VisitGate(c_.p.gate, [&](auto gated) __attribute__((always_inline)) {
#pragma unroll
      for (auto& row : results) {
#pragma unroll
        for (int j = 0; j < kEach / 2; ++j)
          row[j] = gated(row[j], row[j + kEach / 2]);
      }
    });
    Store<kEach / 2>(results, rows);
  }

  template <int kCount, int kRows>
  INFINI_OPS_INLINE void Store(const float (&results)[kRows][kEach],
                               const int (&rows)[kRows]) const {
    const View2D& out = c_.p.out.outer;
    const auto store = [&](auto round) {
#pragma unroll
      for (int n = 0; n < kRows; ++n) {
        const auto pack = round(results[n]);
        if (rows[n] >= 0)
          pack.Store(out_ + int64_t{rows[n]} * static_cast<int>(out.stride));
      }
    };
    const auto in_pairs = [](auto type) {
      return [](const float* row) {
        return Pack<uint32_t, kCount / 2>::From([&](int j) {
          return vendor::RoundPair<decltype(type)>(row[2 * j], row[2 * j + 1]);
        });
      };
    };
    if (out.first.dtype == DataType::kBFloat16) {
      store(in_pairs(vendor::BFloat16()));
    } else if (out.first.dtype == DataType::kFloat16) {
      store(in_pairs(vendor::Float16()));
    } else {
      store([](const float* row) {
        return Pack<float, kCount>::From([&](int j) { return row[j]; });
      });
    }
  }

  const Consumer& c_;
  const TileInfo& info_;
  const bool is_gated_;
  char* out_;  // At the thread's first column. Null past the last.
  float factors_[kEach], biases_[kEach];
};

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_EPILOGUE_CUH_
