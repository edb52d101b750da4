// A block's product on tensor cores, of `kColumns` lines of a wide factor by
// `kRows` lines of a tall one. Both pass through shared memory in stages,
// swizzled as wgmma reads them. Each warp has 16 columns, and all rows.
//
// Where there are too few tiles to fill the card, the blocks of a cluster share
// one. Each takes a part of the depth, and then adds up a part of the rows.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/wgmma.cuh"

namespace infini::ops::gpu::staged {

inline constexpr int kThreads = 2 * vendor::kWarpgroupThreads;
inline constexpr int kColumns = 128;

// Depths in bytes: a slice is one instruction's, and a panel one swizzled row.
inline constexpr int kSlice = 32, kPanel = 128, kSlices = kPanel / kSlice;

// A warp's columns of one panel, as tensor cores take them.
using Fragments = uint32_t[kSlices][4];

INFINI_OPS_INLINE int WarpColumn() {
  return threadIdx.x / vendor::kWarpWidth * 16;
}

// One factor's part of a stage. A thread copies the same pack of `kEach` lines.
template <int kLines, int kLineBytes>
struct Slab {
  static constexpr int kBytes = kLines * kLineBytes, kStep = kLineBytes;
  static constexpr int kPacks = kLineBytes / kPackBytes;
  static constexpr int kEach = DivideUp(kLines * kPacks, kThreads);

  // The address of pack `own + shift` of a line, for a constant `shift` that
  // has no bit of `own`. Eight lines have the same pack in different banks.
  static INFINI_OPS_INLINE uint32_t At(uint32_t slab, uint32_t line,
                                       uint32_t own, uint32_t shift = 0) {
    const uint32_t key = line * kPacks / (kPacks > 8 ? kPacks : 8) % 8;
    const uint32_t first = slab + ((line * kPacks + own) ^ key) * kPackBytes;
    return (first ^ shift % 8 * kPackBytes) + shift / 8 * kPanel;
  }

  static INFINI_OPS_INLINE int Line(int i) {
    return i * (kThreads / kPacks) + threadIdx.x / kPacks;
  }

  static INFINI_OPS_INLINE int Place() {
    return threadIdx.x % kPacks * kPackBytes;
  }

  // Starts to copy the pack of `Line(i)`, or with `is_read` false, zeros.
  static INFINI_OPS_INLINE void Copy(uint32_t slab, int i, const char* from,
                                     bool is_read) {
    if (kLines * kPacks < kThreads && Line(i) >= kLines) return;
    vendor::CopyAsync<256>(
        At(slab, Line(0), threadIdx.x % kPacks) + i * kThreads * kPackBytes,
        from, is_read);
  }
};

// A factor whose lines are each `bytes` of whole aligned packs.
template <class Slab>
class Lines {
 public:
  // `find(line)` gives null for one of zeros.
  template <class Find>
  INFINI_OPS_INLINE Lines(int bytes, Find find) : bytes_(bytes) {
#pragma unroll
    for (int i = 0; i < Slab::kEach; ++i) lines_[i] = find(Slab::Line(i));
  }

  INFINI_OPS_INLINE void Skip(int steps) { place_ += steps * Slab::kStep; }

  INFINI_OPS_INLINE void CopyNext(uint32_t slab) {
#pragma unroll
    for (int i = 0; i < Slab::kEach; ++i)
      Slab::Copy(slab, i, lines_[i] + place_, lines_[i] && place_ < bytes_);
    place_ += Slab::kStep;
  }

 private:
  const char* lines_[Slab::kEach];
  int bytes_;
  int place_ = Slab::Place();
};

// The decoder of a wide factor that holds plain numbers.
template <class Number>
struct Plain {
  using T = Number;
  static constexpr int kCompression = 1;

  template <class Wide>
  INFINI_OPS_INLINE void StartAt(int step) {}

  template <class Wide>
  INFINI_OPS_INLINE void Decode(uint32_t slab, int panel, Fragments& to) {
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      vendor::LoadMatrices(
          to[i], Wide::At(slab, WarpColumn() + Lane() % 16, Lane() / 16,
                          (panel * kSlices + i) * 2));
    }
  }
};

template <int kRows, class Decoder>
class Product {
  using T = typename Decoder::T;
  using Sum = vendor::SumOf<T>;
  using Sums = Sum[kRows / 2];

  // Few rows leave room for long runs of a compressed factor.
  static constexpr int kPanels = kRows < 64 ? Decoder::kCompression : 1;

 public:
  using Wide = Slab<kColumns, kPanels * kPanel / Decoder::kCompression>;
  using Tall = Slab<kRows, kPanels * kPanel>;

 private:
  // Two blocks fit in an H100's multiprocessor, and one in any card's.
  static constexpr int kStages =
      std::min((96 << 10) / (Wide::kBytes + Tall::kBytes), 6);

 public:
  union alignas(kPackBytes) Shared {
    char stages[kStages][Wide::kBytes + Tall::kBytes];
    Sum sums[kRows][kColumns + 4];  // 4 spreads the banks.
  };

  // Launches a kernel for `tiles` with `bytes` of depth in the tall factor.
  template <class... Parameters>
  static Status Launch(int device, void (*kernel)(Parameters...), int64_t tiles,
                       int bytes, int shared_bytes,
                       const Parameters&... parameters) {
    const vendor::Card card = vendor::CardAt(device);
    const int most = std::min(vendor::MaxClusterBlocks(device),
                              bytes / (kLeastSteps * Tall::kStep));
    int parts = 1;
    while (2 * parts <= most && 2 * parts * tiles <= card.processors)
      parts *= 2;
    // Blocks that start early would pair up and leave other multiprocessors
    // idle, so each asks for over half of one. Large clusters need some slack.
    const int room = parts <= 2 ? card.processors : card.processors * 3 / 4;
    if (parts * tiles <= room)
      shared_bytes =
          std::max(shared_bytes, card.processor_shared_bytes / 2 + 1);
    return LaunchWithShared(device, kernel, dim3(GridFor(tiles), parts),
                            kThreads, shared_bytes, parameters...);
  }

  // The rows whose sums this block gets.
  static INFINI_OPS_INLINE int OwnRows() { return kRows / gridDim.y; }
  static INFINI_OPS_INLINE int FirstRow() { return blockIdx.y * OwnRows(); }

  // Fills those rows of `shared.sums`. Each factor has the methods of Lines.
  template <class WideFactor, class TallFactor>
  static INFINI_OPS_INLINE void Run(Shared& shared, int bytes, WideFactor wide,
                                    TallFactor tall, Decoder decoder) {
    const uint32_t all = (bytes + Tall::kStep - 1) / Tall::kStep;
    const int first = all * blockIdx.y / gridDim.y;
    const int steps = all * (blockIdx.y + 1) / gridDim.y - first;
    wide.Skip(first);
    tall.Skip(first);
    decoder.template StartAt<Wide>(first);
    const auto stage = [&](unsigned step) {
      return vendor::SharedAddress(shared.stages[step % kStages]);
    };
    const auto copy = [&](int step) {
      if (step < steps) {
        wide.CopyNext(stage(step));
        tall.CopyNext(stage(step) + Wide::kBytes);
      }
      vendor::CommitCopies();
    };
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) copy(step);

    Sums sums = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      vendor::AwaitCopies<kStages - 2>();
      if constexpr (kUsesWgmma) vendor::PublishToAsyncUnits();
      __syncthreads();
      if constexpr (kUsesWgmma) {
        StartProducts(stage(step), decoder, sums);
        copy(step + kStages - 1);
        vendor::AwaitProducts<0>();
        vendor::Pin(sums);
      } else {
        copy(step + kStages - 1);
        Multiply(stage(step), decoder, sums);
      }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRows / 2; ++i) {
      shared.sums[i / 4 * 8 + Lane() % 4 * 2 + i % 2]
                 [WarpColumn() + Lane() / 4 + i / 2 % 2 * 8] = sums[i];
    }
    if (gridDim.y > 1) return AddParts(shared);
    __syncthreads();
  }

 private:
  static constexpr int kLeastSteps = 2;  // Of a part.
  static constexpr bool kUsesWgmma = vendor::kHasWgmma && kRows >= 64;

  static INFINI_OPS_INLINE void AddParts(Shared& shared) {
    constexpr int kSize = kPackSize<Sum>, kAcross = kColumns / kSize;
    vendor::MeetCluster();
#pragma unroll 2
    for (int i = threadIdx.x; i < OwnRows() * kAcross; i += kThreads) {
      Sum* const own =
          &shared.sums[FirstRow() + i / kAcross][i % kAcross * kSize];
      Pack<Sum> parts[vendor::kMaxClusterBlocks] = {};
#pragma unroll
      for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
        if (block < gridDim.y)
          parts[block] = Pack<Sum>::Load(vendor::InBlock(own, block));
      }
      Pack<Sum>::From([&](int k) {
        Sum total = 0;
#pragma unroll
        for (const Pack<Sum>& part : parts) total += part[k];
        return total;
      }).Store(own);
    }
    vendor::MeetCluster();
  }

  static INFINI_OPS_INLINE void StartProducts(uint32_t stage, Decoder& decoder,
                                              Sums& sums) {
    constexpr bool kIsPlain = Decoder::kCompression == 1;
    const vendor::Operand wide(stage + WarpColumn() / 64 * 64 * kPanel);
    const vendor::Operand tall(stage + Wide::kBytes);
    Fragments decoded;
    if constexpr (!kIsPlain) {
      decoder.template Decode<Wide>(stage, 0, decoded);
      vendor::Pin(decoded);
    }
    vendor::Pin(sums);
    vendor::BeginProducts();
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      if constexpr (kIsPlain) {
        vendor::Wgmma<T, kRows>(sums, wide + i * kSlice, tall + i * kSlice,
                                true);
      } else {
        vendor::Wgmma<T, kRows, /*kTransposed=*/true>(sums, decoded[i],
                                                      tall + i * kSlice);
      }
    }
    vendor::CommitProducts();
  }

  static INFINI_OPS_INLINE void Multiply(uint32_t stage, Decoder& decoder,
                                         Sums& sums) {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      Fragments decoded;
      decoder.template Decode<Wide>(stage, panel, decoded);
#pragma unroll
      for (int n = 0; n < kSlices * kRows / 16; ++n) {
        const int i = n / (kRows / 16), top = n % (kRows / 16) * 16;
        uint32_t rows[4];
        vendor::LoadMatrices(
            rows, Tall::At(stage + Wide::kBytes, Lane() / 16 * 8 + Lane() % 8,
                           Lane() / 8 % 2, (panel * kSlices + i) * 2) +
                      top * Tall::kStep);
        vendor::Mma<T>(sums + top / 2, decoded[i], rows[0], rows[1]);
        vendor::Mma<T>(sums + top / 2 + 4, decoded[i], rows[2], rows[3]);
      }
    }
  }
};

}  // namespace infini::ops::gpu::staged

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_MULTISTAGE_MAINLOOP_CUH_
