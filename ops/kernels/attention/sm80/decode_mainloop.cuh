// The mainloop of split-KV decode.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/split_kv_merge.cuh"
#include "ops/kernels/attention/gpu/tile_scheduler.cuh"
#include "ops/kernels/attention/sm80/half_queries.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/row_loads.cuh"
#include "ops/kernels/attention/sm80/warp_rows.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {

inline constexpr int kMaxDecodeWarps = 8;  // Of all the teams in a block.

// The shared memory of a team: the warps along x, which attend with a tile of
// `kMTiles` times 16 rows. As in sliced-K, its slices take a few keys each in
// turn. They have stages of their own, and only sync at the start and the end.
//
// A slice is one warp, or in MLA four, which each have a quarter of the
// columns.
template <class Heads, Format kFormat, int kMTiles>
class DecodeTeam {
 public:
  static constexpr int kRows = kMTiles * kMmaRows;
  static constexpr bool kIsMla = Heads::kValuesAreKeys;

  // None if so many `teams` do not fit a block.
  static int WarpsOn(vendor::DeviceProperties properties, int teams) {
    // A team's stages. More bytes in flight make an H100's memory slower.
    constexpr int kAlone =
        (kIsMla                                              ? 160
         : Heads::kHead == 128 && !kIsFloat8 && kMTiles == 1 ? 96
                                                             : 128)
        << 10;
    constexpr int kInAPair = (kIsMla ? 80 : 64) << 10;
    constexpr int kStageBytes = kStages * sizeof(Stage);
    static_assert(2 * kInAPair / kStageBytes <= kMaxSlices);
    const int wanted = teams == 1 ? kAlone : kInAPair;
    const int room = properties.MaxSharedBytes() / teams - SizeFor(0);
    return kSliceWarps * std::min<int>(wanted / kStageBytes,
                                       std::max(room, 0) / sizeof(OfSlice));
  }

  static constexpr int SizeFor(int warps) {
    return sizeof(DecodeTeam) -
           (kMaxSlices - warps / kSliceWarps) * sizeof(OfSlice);
  }

  static INFINI_OPS_INLINE DecodeTeam& Number(int team) {
    char* first = &vendor::DynamicShared<char>();
    return *reinterpret_cast<DecodeTeam*>(first + team * SizeFor(Warps()));
  }

  INFINI_OPS_INLINE Census<int>& census() { return census_; }

  INFINI_OPS_INLINE void Attend(const Problem& problem, const Task& own_task) {
    // Two M tiles leave no registers for it, and a spill would wait behind the
    // copies.
    if constexpr (kMTiles > 1) {
      if (threadIdx.x == 0) task_ = own_task;
      SyncTeam();
    }
    const Task& task = kMTiles > 1 ? task_ : own_task;
    AttendInSlice(problem, task, slices_[Slice()]);
    SyncTeam();
    constexpr int kLanes = std::min(Heads::kValue / 4, +vendor::kWarpWidth);
    for (int row = threadIdx.x / kLanes; row < task.rows;
         row += blockDim.x / kLanes) {
      MergedRow<Heads::kValue, kLanes> merged;
      merged.template Add<kMaxSlices>(Heads::kValue, Slices(), [&](int i) {
        return slices_[i].partial[row];
      });
      const auto [query, head] = problem.RowOf(task, row);
      merged.Store(problem, task, row, query, head);
    }
    SyncTeam();
  }

 private:
  using T = typename Heads::T;
  static constexpr bool kIsFloat8 = kFormat != Format::kHalf;
  static constexpr int kSliceWarps = kIsMla ? 4 : 1;
  static constexpr int kMaxSlices = kMaxDecodeWarps / kSliceWarps;
  // In units of 16 bits.
  static constexpr int kWidth =
      RoundUp(Heads::kHead >> kIsFloat8, kPanelColumns);
  static constexpr int kKeys = kIsMla         ? 32 << kIsFloat8
                               : kWidth == 64 ? 32
                                              : 16;
  static constexpr int kStages = 2;

  using Rows = WarpRows<Heads, kKeys, kMTiles, kFormat, kSliceWarps>;
  // The keys, and then the values unless they are the same.
  using Stage = SharedRows<kKeys, kWidth>[kIsMla ? 1 : 2];

  struct WithScores {
    Stage stages[kStages];
    // What each warp has summed over its columns.
    float4 scores[kSliceWarps * kRows * kKeys / 4];
  };

  union OfSlice {
    Stage stages[kStages];
    std::conditional_t<(kSliceWarps > 1), WithScores, char> with;
    float partial[kRows][PartialRow::Floats(Heads::kValue)];
  };

  static INFINI_OPS_INLINE int Warps() {
    return blockDim.x / vendor::kWarpWidth;
  }
  static INFINI_OPS_INLINE int Warp() {
    return threadIdx.x / vendor::kWarpWidth;
  }
  static INFINI_OPS_INLINE int Slices() { return Warps() / kSliceWarps; }
  static INFINI_OPS_INLINE int Slice() { return Warp() / kSliceWarps; }
  // Members with more columns of the keys then share no warp scheduler.
  static INFINI_OPS_INLINE int Member() {
    return (Warp() + 2 * Slice()) % kSliceWarps;
  }

  static INFINI_OPS_INLINE void SyncTeam() {
    vendor::NamedBarrierSync(1 + threadIdx.y, blockDim.x);
  }

  static INFINI_OPS_INLINE void SyncSlice() {
    if (kSliceWarps == 1) return __syncwarp();
    vendor::NamedBarrierSync(3 + threadIdx.y * kMaxSlices + Slice(),
                             kSliceWarps * vendor::kWarpWidth);
  }

  INFINI_OPS_INLINE void AttendInSlice(const Problem& problem, const Task& task,
                                       OfSlice& own) {
    const int begin = vendor::WarpUniform(task.keys.begin + Slice() * kKeys);
    const int end = vendor::WarpUniform(task.keys.end),
              stride = Slices() * kKeys;
    constexpr int kOwnKeys = kKeys / kSliceWarps;  // That a warp copies.
    const auto look_up = [&](int key) {
      return problem.LookUp(task,
                            key + Member() * kOwnKeys + Lane() % kOwnKeys);
    };
    // A step past the end commits an empty group, which keeps the count.
    const auto fill = [&](Stage& stage, int key, Lookup lookup) {
      const auto gather = [&](auto& to, const Strided& from, RowFormat rows) {
        constexpr int kPacks = kIsFloat8 && Heads::kHead == 64 ? 4 : 8;
        to.template Gather<kOwnKeys, kPacks>(
            Member() * kOwnKeys,
            KeyIn(from, task, problem.PlaceOf(task, lookup)),
            rows.size >> kIsFloat8, /*first_lane=*/0,
            vendor::CachePolicy::Of(/*is_read_once=*/true));
      };
      if (key < end) {
        gather(stage[0], problem.k, problem.k_rows);
        if constexpr (!kIsMla) gather(stage[1], problem.v, problem.v_rows);
      }
      vendor::CommitCopies();
    };
    // Loads return in order, so each lookup goes before the copies of a step
    // earlier.
    Lookup lookups[kStages + 1];
#pragma unroll
    for (int i = 0; i <= kStages; ++i) lookups[i] = look_up(begin + i * stride);
    StartQueries(problem, task);
#pragma unroll 1
    for (int i = 0; i < kStages; ++i) {
      fill(own.stages[i], begin + i * stride, lookups[0]);
#pragma unroll
      for (int j = 0; j < kStages; ++j) lookups[j] = lookups[j + 1];
    }
    OuterSums<Rows::kColumns> outer[kMTiles];
    Rows rows(problem, task, 0, Member() * Rows::kColumns, outer);
    FinishQueries(problem, rows);

    for (int i = 0, key = begin; key < end; ++i, key += stride) {
      Stage& stage = own.stages[i % kStages];
      vendor::AwaitCopies<kStages - 1>();
      SyncSlice();
      typename Rows::Scores scores = {};
      rows.Multiply(queries_, stage[0], scores);
      if constexpr (kSliceWarps > 1) AddUp(scores, own.with.scores);
      rows.Weigh(key, scores);
      rows.AddValues(stage[!kIsMla]);
      SyncSlice();
      const Lookup lookup = lookups[0];
      lookups[0] = look_up(key + (kStages + 1) * stride);
      fill(stage, key + kStages * stride, lookup);
    }
#pragma unroll
    for (int m_tile = 0; m_tile < kMTiles; ++m_tile)
      rows.StorePartial(m_tile, own.partial + m_tile * kMmaRows);
    // The team's barrier orders these stores too, but CUDA 13.0's racecheck
    // counts some of them as after it.
    SyncSlice();
  }

  // Each warp of a slice gets the same bits, since they add in the same pairs.
  static INFINI_OPS_INLINE void AddUp(typename Rows::Scores& scores,
                                      float4* of_slice) {
    constexpr int kTileQuads = Fragment<kKeys>::kCount / 4;
    const auto at = [&](int member, int quad) -> float4& {
      return of_slice[(quad * kSliceWarps + member) * vendor::kWarpWidth +
                      Lane()];
    };
#pragma unroll
    for (int i = 0; i < kMTiles * kTileQuads; ++i) {
      const float* const own = scores[i / kTileQuads].From(i % kTileQuads * 8);
      at(Member(), i) = {own[0], own[1], own[2], own[3]};
    }
    SyncSlice();
#pragma unroll
    for (int i = 0; i < kMTiles * kTileQuads; ++i) {
      float* const own = scores[i / kTileQuads].From(i % kTileQuads * 8);
      const auto other = [&](int bits) {
        return Pack<float>::Load(&at(Member() ^ bits, i));
      };
      const Pack<float> a = other(1), b = other(2), c = other(3);
#pragma unroll
      for (int k = 0; k < 4; ++k) own[k] = (own[k] + a[k]) + (b[k] + c[k]);
    }
  }

  // The warps take 8 rows each in turn.
  template <class Visit>
  static INFINI_OPS_INLINE void ForEachEight(Visit visit) {
#pragma unroll 1
    for (int row = 8 * Warp(); row < kRows; row += 8 * Warps()) visit(row);
  }

  INFINI_OPS_INLINE void StartQueries(const Problem& problem,
                                      const Tile& tile) {
    const RowFormat format = problem.q_rows;
    ForEachEight([&](int row) {
      const char* const source = problem.RowIn(problem.q, tile, row + Lane());
      if constexpr (kIsFloat8) {
        queries_.template Gather<8>(
            row, source, format.size >> (format.format != Format::kHalf));
      } else {
        StartRows<T>(queries_, row, 8, source, format);
      }
    });
    vendor::CommitCopies();
  }

  INFINI_OPS_INLINE void FinishQueries(const Problem& problem, Rows& rows) {
    vendor::AwaitCopies<kStages>();
    __syncwarp();
    if constexpr (kIsFloat8) {
      ForEachEight([&](int row) {
        MakeHalfQueries(problem, row, queries_, query_factors_);
      });
      SyncTeam();
#pragma unroll
      for (int i = 0; i < 2 * kMTiles; ++i)
        rows.softmax(i / 2).ScaleRow(i % 2,
                                     query_factors_[Fragment<8>::RowOf(i)]);
    } else {
      ForEachEight(
          [&](int row) { WidenRows<T>(queries_, row, 8, problem.q_rows); });
      SyncTeam();
    }
  }

  SharedRows<kRows, Heads::kHead> queries_;
  float query_factors_[kRows];
  Task task_;
  Census<int> census_;
  OfSlice slices_[kMaxSlices];  // Only those of the team's warps exist.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
