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
  struct Values {
    static INFINI_OPS_INLINE Values In(const float* line) {
      const float* const own = line + Lane() % 8 * 4;
      return {{Pack<float>::Load(own), Pack<float>::Load(own + kSecondHalf)}};
    }
    INFINI_OPS_INLINE float operator[](int i) const {
      return halves[i / 4][i % 4];
    }

    Pack<float> halves[2];
  };

  INFINI_OPS_INLINE void WriteAll(const Sums& sums, int count) const {
    StagedLine* const lines = c_.shared.sums[c_.warp / 4];
    const int own = c_.warp % 4 * 4 + Lane() / 8;
#pragma unroll 1
    for (int top = 0; top < count; top += kStagedRows) {
      SyncWarpgroup();
      Stage(sums, top, top + kStagedRows, lines);
      SyncWarpgroup();
      const Values first = Values::In(lines[own]);
      const Values second = Values::In(lines[own + kStagedRows / 2]);
      Write(top + own, first);
      Write(top + own + kStagedRows / 2, second);
    }
  }

  // The blocks take turns, with four rows for a warp.
  INFINI_OPS_INLINE void ReduceSplitK(const Sums& sums, int count) const {
    StagedLine* const lines = c_.shared.split_sums[c_.warp / 4];
    vendor::NamedBarrierSync(3, kConsumerThreads);  // The stages are now free.
    Stage(sums, 0, count, lines);
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::
                     : "memory");  // KNOB
    vendor::RelaxedClusterSync();  // KNOB
#pragma unroll 1
    for (int i = (c_.warp % 4 * gridDim.y + blockIdx.y) * 4 + Lane() / 8;
         i < count; i += 16 * gridDim.y) {
      Values parts[vendor::kMaxClusterBlocks] = {};
#pragma unroll
      for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
        if (block < gridDim.y)
          parts[block] = Values::In(vendor::InBlock(lines[i], block));
      }
      float totals[kEach] = {};
#pragma unroll
      for (int n = 0; n < vendor::kMaxClusterBlocks * kEach; ++n)
        totals[n % kEach] += parts[n / kEach][n % kEach];
      Write(i, totals);
    }
    __syncwarp();
    vendor::RelaxedClusterSync();  // The others may still be reading.
  }

  INFINI_OPS_INLINE void SyncWarpgroup() const {
    vendor::NamedBarrierSync(1 + c_.warp / 4, vendor::kWarpgroupThreads);
  }

  // Where a line has one of the lane's two columns.
  INFINI_OPS_INLINE int PlaceOf(int which) const {
    const int row =
        c_.warp % 4 * 16 +
        (Mainloop::kIsPacked ? Lane() / 4 * 2 + which : Lane() / 4 + 8 * which);
    if (!is_gated_) return row / 8 * 4 + row % 4 + row / 4 % 2 * kSecondHalf;
    return c_.p.gate.has_halves() ? row % 32 + row / 32 * kSecondHalf
                                  : row / 2 + row % 2 * kSecondHalf;
  }

  // Writes the sums of the rows from `top` to `end`, in whole groups.
  INFINI_OPS_INLINE void Stage(const Sums& sums, int top, int end,
                               StagedLine* lines) const {
    constexpr int kPitch = sizeof(StagedLine) / sizeof(float);
    float* const line = lines[0] + (Lane() % 4 * 2 - top) * kPitch;
    float* const columns[] = {line + PlaceOf(0), line + PlaceOf(1)};
#pragma unroll
    for (int group = 0; group < Mainloop::kHeight; group += kStagedRows) {
      if (group < top || group >= end) continue;
#pragma unroll
      for (int i = group / 2; i < (group + kStagedRows) / 2; ++i)
        columns[i / 2 % 2][(i / 4 * 8 + i % 2) * kPitch] = sums[i];
    }
  }

  template <class Totals>
  INFINI_OPS_INLINE void Write(int i, const Totals& totals) const {
    const int row = info_.rows[i];
    if (row < 0 || !out_) return;
    const float factor = info_.row_factors[i];
    const float of_sums =
        c_.plan.input_scales ? factor * info_.input_scales[i] : factor;
    const float of_bias = c_.p.scales_bias ? factor : 1;
    float results[kEach];
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      results[j] =
          MulAdd(totals[j] * of_sums, factors_[j], biases_[j] * of_bias);
    }
    if (!is_gated_) return Store<kEach>(results, row);
    const Gate& gate = c_.p.gate;
    // With the kind a constant, the four activations overlap.
#pragma unroll
    for (int kind = Gate::kSilu; kind <= Gate::kSwigluOai; ++kind) {
      if (kind != gate.kind) continue;
      const Gate known{static_cast<Gate::Kind>(kind), gate.alpha, gate.limit};
#pragma unroll
      for (int j = 0; j < kEach / 2; ++j)
        results[j] = ApplyGate(known, results[j], results[j + kEach / 2]);
    }
    Store<kEach / 2>(results, row);
  }

  template <int kCount>
  INFINI_OPS_INLINE void Store(const float* results, uint32_t row) const {
    const View2D& out = c_.p.out.outer;
    char* const to = out_ + uint64_t{row} * static_cast<uint32_t>(out.stride);
    const auto store_pairs = [&](auto type) {
      Pack<uint32_t, kCount / 2>::From([&](int j) {
        return vendor::RoundPair<decltype(type)>(results[2 * j],
                                                 results[2 * j + 1]);
      }).Store(to);
    };
    if (out.first.dtype == DataType::kBFloat16) {
      store_pairs(vendor::BFloat16());
    } else if (out.first.dtype == DataType::kFloat16) {
      store_pairs(vendor::Float16());
    } else {
      Pack<float, kCount>::From([&](int j) { return results[j]; }).Store(to);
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
