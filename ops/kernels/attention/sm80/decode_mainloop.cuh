// The mainloop of split-KV decode.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>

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
// 16 rows. They take a few keys each in turn, through stages of their own, so
// they only meet at the start and the end.
template <class T, int kSize, Format kFormat>
class DecodeTeam {
 public:
  static int WarpsOn(vendor::DeviceProperties properties, int teams) {
    // A team's stages. More bytes in flight make an H100's memory slower.
    constexpr int kAlone = (kSize == 128 && !kIsFloat8 ? 96 : 128) << 10,
                  kInAPair = 64 << 10;
    static_assert(2 * kInAPair / sizeof(OfWarp::stages) <= kMaxDecodeWarps);
    const int wanted = teams == 1 ? kAlone : kInAPair;
    const int room = properties.MaxSharedBytes() / teams - SizeFor(0);
    return std::min(wanted / sizeof(OfWarp::stages), room / sizeof(OfWarp));
  }

  static constexpr int SizeFor(int warps) {
    return sizeof(DecodeTeam) - (kMaxDecodeWarps - warps) * sizeof(OfWarp);
  }

  static INFINI_OPS_INLINE DecodeTeam& Number(int team) {
    char* first = &vendor::DynamicShared<char>();
    return *reinterpret_cast<DecodeTeam*>(first + team * SizeFor(Warps()));
  }

  INFINI_OPS_INLINE Census<int>& census() { return census_; }

  INFINI_OPS_INLINE void Attend(const Problem& problem, const Task& task) {
    AttendInWarp(problem, task, warps_[Warp()]);
    Meet();
    for (int row = Warp(); row < task.rows; row += Warps()) {
      MergedRow<kSize> merged;
      merged.template Add<kMaxDecodeWarps>(
          kSize, Warps(), [&](int i) { return warps_[i].partial[row]; });
      const auto [query, head] = problem.RowOf(task, row);
      merged.Store(problem, task, row, query, head);
    }
    Meet();
  }

 private:
  static constexpr bool kIsFloat8 = kFormat != Format::kHalf;
  // In units of 16 bits.
  static constexpr int kWidth =
      kIsFloat8 ? std::max(kSize / 2, +kPanelColumns) : kSize;
  static constexpr int kKeys = kWidth == 64 ? 32 : 16;
  static constexpr int kStages = 2;

  struct Stage {
    SharedRows<kKeys, kWidth> keys;
    SharedRows<kKeys, kWidth> values;
  };

  union OfWarp {
    Stage stages[kStages];
    float partial[kMmaRows][PartialRow::Floats(kSize)];
  };

  static INFINI_OPS_INLINE int Warps() {
    return blockDim.x / vendor::kWarpWidth;
  }
  static INFINI_OPS_INLINE int Warp() {
    return threadIdx.x / vendor::kWarpWidth;
  }
  static INFINI_OPS_INLINE void Meet() {
    vendor::NamedBarrierSync(1 + threadIdx.y, blockDim.x);
  }

  INFINI_OPS_INLINE void AttendInWarp(const Problem& problem, const Task& task,
                                      OfWarp& own) {
    // The shuffles tell the compiler that the lanes agree.
    const int begin = vendor::Shuffle(task.keys.begin + Warp() * kKeys, 0);
    const int end = vendor::Shuffle(task.keys.end, 0), stride = Warps() * kKeys;
    const auto look_up = [&](int key) {
      return problem.LookUp(task, key + Lane() % kKeys);
    };
    // A step past the end commits an empty group, which keeps the count.
    const auto fill = [&](Stage& stage, int key, Lookup lookup) {
      if (key < end) {
        constexpr int kPacks = kIsFloat8 && kSize == 64 ? 4 : 8;
        const Place place = problem.PlaceOf(task, lookup);
        stage.keys.template Gather<kKeys, kPacks>(
            0, KeyIn(problem.k, task, place), problem.k_rows.size >> kIsFloat8);
        stage.values.template Gather<kKeys, kPacks>(
            0, KeyIn(problem.v, task, place), problem.v_rows.size >> kIsFloat8);
      }
      vendor::CommitCopies();
    };
    static_assert(kStages == 2);
    const Lookup first = look_up(begin), second = look_up(begin + stride);
    // Loads return in order, so each lookup goes before the copies of a step
    // earlier.
    Lookup later = look_up(begin + kStages * stride);
    if (!kIsFloat8 && Warp() == 0)
      StartRows<T>(queries_, 0, kMmaRows,
                   problem.RowIn(problem.q, task, Lane()), problem.q_rows);
    vendor::CommitCopies();
#pragma unroll 1
    for (int i = 0; i < kStages; ++i)
      fill(own.stages[i], begin + i * stride, i == 0 ? first : second);
    OuterSums<kSize> outer[1];
    WarpRows<HeadTraits<T, kSize>, kKeys, 1, kFormat> rows(problem, task, 0, 0,
                                                           outer);
    FinishQueries(problem, task, rows.softmax());

    for (int i = 0, key = begin; key < end; ++i, key += stride) {
      Stage& stage = own.stages[i % kStages];
      vendor::AwaitCopies<kStages - 1>();
      __syncwarp();
      rows.WeighKeys(queries_, stage.keys, key);
      rows.AddValues(stage.values);
      __syncwarp();
      const Lookup lookup = later;
      later = look_up(key + (kStages + 1) * stride);
      fill(stage, key + kStages * stride, lookup);
    }
    rows.StorePartial(own.partial);
  }

  INFINI_OPS_INLINE void FinishQueries(const Problem& problem, const Tile& tile,
                                       OnlineSoftmax<T>& softmax) {
    if constexpr (kIsFloat8) {
#pragma unroll 1
      for (int row = 8 * Warp(); row < kMmaRows; row += 8 * Warps())
        LoadHalfQueries(problem, tile, row, queries_, query_factors_);
      Meet();
#pragma unroll
      for (int half = 0; half < 2; ++half)
        softmax.ScaleRow(half, query_factors_[Fragment<8>::RowOf(half)]);
    } else {
      vendor::AwaitCopies<kStages>();
      if (Warp() == 0) WidenRows<T>(queries_, 0, kMmaRows, problem.q_rows);
      Meet();
    }
  }

  SharedRows<kMmaRows, kSize> queries_;
  float query_factors_[kMmaRows];
  Census<int> census_;
  OfWarp warps_[kMaxDecodeWarps];  // Only those of the team's warps exist.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
