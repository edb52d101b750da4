// The multistage mainloop of a GEMM on tensor cores, with split-K. A block
// multiplies `kColumns` lines of operand A by `kRows` lines of operand B. Both
// pass through a cp.async pipeline in shared memory, swizzled as wgmma reads
// them. Each warp has 16 columns, and all rows. It runs mma.sync, or wgmma on
// Hopper from 64 rows on.
//
// Where there are too few tiles to fill the GPU, the blocks of a cluster split
// K. Each then reduces a part of the rows through distributed shared memory.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/wgmma.cuh"

namespace infini::ops::gpu::multistage {

inline constexpr int kThreads = 2 * vendor::kWarpgroupThreads;
inline constexpr int kColumns = 128;

// Depths in bytes: a slice is one instruction's, and a panel one swizzled row.
inline constexpr int kSlice = 32, kPanel = 128, kSlices = kPanel / kSlice;

// A warp's columns of one panel, as tensor cores take them.
using Fragments = uint32_t[kSlices][4];

INFINI_OPS_INLINE int WarpColumn() {
  return threadIdx.x / vendor::kWarpWidth * 16;
}

// One operand's part of a stage. A thread copies the same pack of `kEach`
// lines.
template <int kLines, int kLineBytes>
struct SmemTile {
  static constexpr int kBytes = kLines * kLineBytes, kStep = kLineBytes;
  static constexpr int kPacks = kLineBytes / kPackBytes;
  static constexpr int kEach = DivideUp(kLines * kPacks, kThreads);

  // The address of pack `own + shift` of a line, for a constant `shift` that
  // has no bit of `own`. Eight lines have the same pack in different banks.
  static INFINI_OPS_INLINE uint32_t At(uint32_t smem, uint32_t line,
                                       uint32_t own, uint32_t shift = 0) {
    const uint32_t key = line * kPacks / (kPacks > 8 ? kPacks : 8) % 8;
    const uint32_t first = smem + ((line * kPacks + own) ^ key) * kPackBytes;
    return (first ^ shift % 8 * kPackBytes) + shift / 8 * kPanel;
  }

  static INFINI_OPS_INLINE int Line(int i) {
    return i * (kThreads / kPacks) + threadIdx.x / kPacks;
  }

  static INFINI_OPS_INLINE int Place() {
    return threadIdx.x % kPacks * kPackBytes;
  }

  // Starts to copy the pack of `Line(i)`, or with `is_read` false, zeros.
  static INFINI_OPS_INLINE void Copy(uint32_t smem, int i, const char* from,
                                     bool is_read) {
    if (kLines * kPacks < kThreads && Line(i) >= kLines) return;
    vendor::CopyAsync<256>(
        At(smem, Line(0), threadIdx.x % kPacks) + i * kThreads * kPackBytes,
        from, is_read);
  }
};

// An operand whose lines are each `bytes` of whole aligned packs.
template <class SmemTile>
class LineLoader {
 public:
  // `find(line)` gives null for one of zeros.
  template <class Find>
  INFINI_OPS_INLINE LineLoader(int bytes, Find find) : bytes_(bytes) {
#pragma unroll
    for (int i = 0; i < SmemTile::kEach; ++i)
      lines_[i] = find(SmemTile::Line(i));
  }

  INFINI_OPS_INLINE void Skip(int steps) { place_ += steps * SmemTile::kStep; }

  INFINI_OPS_INLINE void CopyNext(uint32_t smem) {
#pragma unroll
    for (int i = 0; i < SmemTile::kEach; ++i)
      SmemTile::Copy(smem, i, lines_[i] + place_, lines_[i] && place_ < bytes_);
    place_ += SmemTile::kStep;
  }

 private:
  const char* lines_[SmemTile::kEach];
  int bytes_;
  int place_ = SmemTile::Place();
};

// The decoder of an operand A that holds plain numbers.
template <class Number>
struct Plain {
  using T = Number;
  static constexpr int kCompression = 1;

  template <class TileA>
  INFINI_OPS_INLINE void StartAt(int step) {}

  template <class TileA>
  INFINI_OPS_INLINE void Decode(uint32_t smem, int panel, Fragments& to) {
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      vendor::LoadMatrices(
          to[i], TileA::At(smem, WarpColumn() + Lane() % 16, Lane() / 16,
                           (panel * kSlices + i) * 2));
    }
  }
};

template <int kRows, class Decoder>
class Mainloop {
  using T = typename Decoder::T;
  using Sum = vendor::SumOf<T>;
  using Accumulators = Sum[kRows / 2];

  // Few rows leave room for long runs of a compressed operand.
  static constexpr int kPanels = kRows < 64 ? Decoder::kCompression : 1;

 public:
  using TileA = SmemTile<kColumns, kPanels * kPanel / Decoder::kCompression>;
  using TileB = SmemTile<kRows, kPanels * kPanel>;

 private:
  // Two blocks fit in an H100's SM, and one in any card's.
  static constexpr int kStages =
      std::min((96 << 10) / (TileA::kBytes + TileB::kBytes), 6);

 public:
  union alignas(kPackBytes) Shared {
    char stages[kStages][TileA::kBytes + TileB::kBytes];
    Sum accumulators[kRows][kColumns + 4];  // 4 spreads the banks.
  };

  // Launches a kernel for `tiles` with `bytes` along K in operand B.
  template <class... Parameters>
  static Status Launch(int device, void (*kernel)(Parameters...), int64_t tiles,
                       int bytes, int shared_bytes,
                       const Parameters&... parameters) {
    const vendor::DeviceProperties properties = vendor::PropertiesOf(device);
    const int most = std::min(vendor::MaxClusterBlocks(device),
                              bytes / (kLeastSteps * TileB::kStep));
    int splits = 1;
    while (2 * splits <= most && 2 * splits * tiles <= properties.sm_count)
      splits *= 2;
    // Blocks that start early would pair up and leave other SMs idle, so each
    // asks for over half of one. Large clusters need some slack.
    const int room =
        splits <= 2 ? properties.sm_count : properties.sm_count * 3 / 4;
    if (splits * tiles <= room)
      shared_bytes = std::max(shared_bytes, properties.sm_shared_bytes / 2 + 1);
    return LaunchWithShared(device, kernel, dim3(GridFor(tiles), splits),
                            kThreads, shared_bytes, parameters...);
  }

  // The rows whose sums this block gets.
  static INFINI_OPS_INLINE int OwnRows() { return kRows / gridDim.y; }
  static INFINI_OPS_INLINE int FirstRow() { return blockIdx.y * OwnRows(); }

  // Fills those rows of `shared.accumulators`. Each operand has the methods of
  // LineLoader.
  template <class LoaderA, class LoaderB>
  static INFINI_OPS_INLINE void Run(Shared& shared, int bytes, LoaderA a,
                                    LoaderB b, Decoder decoder) {
    const uint32_t all = (bytes + TileB::kStep - 1) / TileB::kStep;
    const int first = all * blockIdx.y / gridDim.y;
    const int steps = all * (blockIdx.y + 1) / gridDim.y - first;
    a.Skip(first);
    b.Skip(first);
    decoder.template StartAt<TileA>(first);
    const auto stage = [&](unsigned step) {
      return vendor::SharedAddress(shared.stages[step % kStages]);
    };
    const auto copy = [&](int step) {
      if (step < steps) {
        a.CopyNext(stage(step));
        b.CopyNext(stage(step) + TileA::kBytes);
      }
      vendor::CommitCopies();
    };
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) copy(step);

    Accumulators accumulators = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      vendor::AwaitCopies<kStages - 2>();
      if constexpr (kUsesWgmma) vendor::FenceAsyncProxy();
      __syncthreads();
      if constexpr (kUsesWgmma) {
        IssueWgmmas(stage(step), decoder, accumulators);
        copy(step + kStages - 1);
        vendor::WgmmaWait<0>();
        vendor::FenceOperands(accumulators);
      } else if constexpr (kIsFloat8) {
        copy(step + kStages - 1);
        MultiplyFloat8(stage(step), first + step, decoder, accumulators);
      } else {
        copy(step + kStages - 1);
        Multiply(stage(step), decoder, accumulators);
      }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRows / 2; ++i) {
      shared.accumulators[i / 4 * 8 + Lane() % 4 * 2 + i % 2]
                         [WarpColumn() + Lane() / 4 + i / 2 % 2 * 8] =
          accumulators[i];
    }
    if (gridDim.y > 1) return ReduceSplitK(shared);
    __syncthreads();
  }

 private:
  static constexpr int kLeastSteps = 2;  // Of a part.
  static constexpr bool kIsFloat8 = std::is_same_v<T, vendor::E4M3>;
  static constexpr bool kUsesWgmma =
      vendor::kHasWgmma && kRows >= 64 && !kIsFloat8;

  static INFINI_OPS_INLINE void ReduceSplitK(Shared& shared) {
    constexpr int kSize = kPackSize<Sum>, kAcross = kColumns / kSize;
    vendor::ClusterSync();
#pragma unroll 2
    for (int i = threadIdx.x; i < OwnRows() * kAcross; i += kThreads) {
      Sum* const own =
          &shared.accumulators[FirstRow() + i / kAcross][i % kAcross * kSize];
      Pack<Sum> splits[vendor::kMaxClusterBlocks] = {};
#pragma unroll
      for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
        if (block < gridDim.y)
          splits[block] = Pack<Sum>::Load(vendor::InBlock(own, block));
      }
      Pack<Sum>::From([&](int k) {
        Sum total = 0;
#pragma unroll
        for (const Pack<Sum>& split : splits) total += split[k];
        return total;
      }).Store(own);
    }
    vendor::ClusterSync();
  }

  static INFINI_OPS_INLINE void IssueWgmmas(uint32_t stage, Decoder& decoder,
                                            Accumulators& accumulators) {
    constexpr bool kIsPlain = Decoder::kCompression == 1;
    const vendor::Operand a(stage + WarpColumn() / 64 * 64 * kPanel);
    const vendor::Operand b(stage + TileA::kBytes);
    Fragments decoded;
    if constexpr (!kIsPlain) {
      decoder.template Decode<TileA>(stage, 0, decoded);
      vendor::FenceOperands(decoded);
    }
    vendor::FenceOperands(accumulators);
    vendor::WgmmaFence();
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      if constexpr (kIsPlain) {
        vendor::Wgmma<T, kRows>(accumulators, a + i * kSlice, b + i * kSlice,
                                true);
      } else {
        vendor::Wgmma<T, kRows, /*kTransposed=*/true>(accumulators, decoded[i],
                                                      b + i * kSlice);
      }
    }
    vendor::WgmmaCommit();
  }

  // Operand B of two MMAs: a slice of the 16 rows from `top`.
  static INFINI_OPS_INLINE void LoadRows(uint32_t stage, int top, int slice,
                                         uint32_t (&rows)[4]) {
    vendor::LoadMatrices(
        rows, TileB::At(stage + TileA::kBytes, Lane() / 16 * 8 + Lane() % 8,
                        Lane() / 8 % 2, slice * 2) +
                  top * TileB::kStep);
  }

  // The decoder multiplies, since a step's products may have scales.
  static INFINI_OPS_INLINE void MultiplyFloat8(uint32_t stage, int step,
                                               Decoder& decoder,
                                               Accumulators& accumulators) {
    Fragments columns, rows;
    decoder.template Decode<TileA>(stage, 0, columns);
#pragma unroll
    for (int top = 0; top < kRows; top += 16) {
#pragma unroll
      for (int i = 0; i < kSlices; ++i) LoadRows(stage, top, i, rows[i]);
      decoder.Multiply(accumulators + top / 2, columns, rows, top, step);
    }
  }

  static INFINI_OPS_INLINE void Multiply(uint32_t stage, Decoder& decoder,
                                         Accumulators& accumulators) {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      Fragments decoded;
      decoder.template Decode<TileA>(stage, panel, decoded);
#pragma unroll
      for (int n = 0; n < kSlices * kRows / 16; ++n) {
        const int i = n / (kRows / 16), top = n % (kRows / 16) * 16;
        uint32_t rows[4];
        LoadRows(stage, top, panel * kSlices + i, rows);
        vendor::Mma<T>(accumulators + top / 2, decoded[i], rows[0], rows[1]);
        vendor::Mma<T>(accumulators + top / 2 + 4, decoded[i], rows[2],
                       rows[3]);
      }
    }
  }
};

}  // namespace infini::ops::gpu::multistage

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_
