#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/epilogue.cuh"
#include "ops/kernels/gemm/sm80/kernels.h"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kUnroll = 4;  // Packs of a column that a thread loads at once.

constexpr int kMTileRows = 8;

// The `kColumns` columns of `b` that a block multiplies with its rows of `a`.
// Places along K are in bytes, and what lies past its end reads as 0.
template <class T, int kColumns>
class WeightTile {
 public:
  INFINI_OPS_INLINE WeightTile(const GemmProblem& gemm, int first_row)
      : p_(gemm), bytes_(gemm.k * sizeof(T)), first_row_(first_row) {}

  INFINI_OPS_INLINE int bytes() const { return bytes_; }

  // Asks the L2 cache for the first `bytes` of each column.
  INFINI_OPS_INLINE void Prefetch(int bytes) const {
    if (threadIdx.x < kColumns)
      vendor::PrefetchOnce(Column(threadIdx.x), min(bytes, bytes_));
  }

  INFINI_OPS_INLINE uint4 FromColumn(int column, int place) const {
    return vendor::LoadOnce(Column(column) + place, place < bytes_);
  }

  INFINI_OPS_INLINE uint4 FromRow(int row, int place) const {
    row += first_row_;
    return place < bytes_ && row < p_.m
               ? *reinterpret_cast<const uint4*>(p_.a.At(0, row, 0) + place)
               : uint4{};
  }

  // Adds up the warps' sums in their order, and writes the results.
  template <int kWarps, int kRows, int kPadded>
  INFINI_OPS_INLINE void Epilogue(
      const float (&sums)[kWarps][kRows][kPadded]) const {
    __syncthreads();
    const int line = threadIdx.x / kColumns, own = threadIdx.x % kColumns;
    const int row = first_row_ + line, left = blockIdx.x * kColumns;
    if (line >= kRows || row >= p_.m || left + own >= p_.n) return;
    const auto result = [&](int column) {
      float total = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp)
        total += sums[warp][line][column];
      return ResultOf<T>(p_, 0, row, SourceOf(left + column), total);
    };
    if (!p_.gate.defined()) {
      WriteResult<T>(p_, p_.out.At(0, row, left + own), result(own));
    } else if (own % 2 == 0) {
      WriteResult<T>(p_, p_.out.At(0, row, (left + own) / 2),
                     ApplyGate(p_.gate, result(own), result(own + 1)));
    }
  }

 private:
  INFINI_OPS_INLINE unsigned SourceOf(unsigned column) const {
    return p_.gate.SourceOf(column, static_cast<unsigned>(p_.n));
  }

  // Those past the last repeat it.
  INFINI_OPS_INLINE const char* Column(int column) const {
    const unsigned last = p_.n - 1;
    return p_.b.At(0, 0, SourceOf(min(blockIdx.x * kColumns + column, last)));
  }

  const GemmProblem& p_;
  int bytes_, first_row_;
};

// All threads of a block lie along K.
struct Gemv {
  static constexpr int kRows = 1, kColumns = 2;
  static constexpr int kThreads = 4 * kWarp, kPrefetchBytes = 2048;

  template <class T>
  static INFINI_OPS_INLINE void Run(const GemmProblem& gemm) {
    constexpr int kStep = kThreads * kPackBytes;
    const WeightTile<T, kColumns> tile(gemm, 0);
    float sums[kColumns] = {};
#pragma unroll 1
    for (int place = threadIdx.x * kPackBytes; place < tile.bytes();
         place += kUnroll * kStep) {
      uint4 a[kUnroll], b[kUnroll][kColumns];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j)
          b[u][j] = tile.FromColumn(j, place + u * kStep);
        a[u] = tile.FromRow(0, place + u * kStep);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) sums[j] += Dot<T>(a[u], b[u][j]);
      }
    }
    __shared__ float of_warps[kThreads / kWarp][1][kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      const float sum = AcrossLanes(sums[j], Plus());
      if (Lane() == 0) of_warps[threadIdx.x / kWarp][0][j] = sum;
    }
    tile.Epilogue(of_warps);
  }

  template <class T>
  static INFINI_OPS_INLINE float Dot(uint4 a, uint4 b) {
    const Pack<T> x = BitCast<Pack<T>>(a).Now(), y = BitCast<Pack<T>>(b).Now();
    float sum = 0;
#pragma unroll
    for (int k = 0; k < kPackSize<T>; ++k)
      sum = MulAdd(CastTo<float>(x[k]), CastTo<float>(y[k]), sum);
    return sum;
  }
};

// Up to `kMTiles` times 8 rows, on tensor cores. The warps lie along K. A pack
// goes from memory straight into two MMAs: that shuffles K, but alike for
// both operands. Each of the `kNTiles` has 16 columns.
template <int kMTiles, int kNTiles = 1>
struct SkinnyGemm {
  static constexpr int kRows = kMTileRows * kMTiles, kColumns = 16 * kNTiles;
  static constexpr int kThreads = 8 * kWarp, kPrefetchBytes = 1024;
  static_assert(kRows * kColumns <= kThreads);  // For the epilogue.

  template <class T>
  static INFINI_OPS_INLINE void Run(const GemmProblem& gemm) {
    constexpr int kStep = 4 * kPackBytes, kWarps = kThreads / kWarp;
    const WeightTile<T, kColumns> tile(gemm, blockIdx.z * kRows);
    if constexpr (vendor::kHasMma) {
      const int warp = threadIdx.x / kWarp, line = Lane() / 4;
      float sums[kNTiles][kMTiles][4] = {};
#pragma unroll 1
      for (int start = warp * kUnroll * kStep; start < tile.bytes();
           start += kWarps * kUnroll * kStep) {
        const int place = start + Lane() % 4 * kPackBytes;
        uint4 a[kMTiles][kUnroll], b[2 * kNTiles][kUnroll];
#pragma unroll
        for (int i = 0; i < 2 * kNTiles * kUnroll; ++i) {
          const int half = i / kUnroll, u = i % kUnroll;
          b[half][u] = tile.FromColumn(8 * half + line, place + u * kStep);
        }
#pragma unroll
        for (int i = 0; i < kMTiles * kUnroll; ++i) {
          const int m_tile = i % kMTiles, u = i / kMTiles;
          a[m_tile][u] = tile.FromRow(8 * m_tile + line, place + u * kStep);
        }
#pragma unroll
        for (int i = 0; i < kNTiles * kMTiles * kUnroll; ++i) {
          const int m_tile = i % kMTiles, u = i / kMTiles % kUnroll,
                    n_tile = i / (kMTiles * kUnroll);
          const uint4 x = a[m_tile][u], low = b[2 * n_tile][u],
                      high = b[2 * n_tile + 1][u];
          float* const own = sums[n_tile][m_tile];
          vendor::Mma<T>(own, {low.x, high.x, low.y, high.y}, x.x, x.y);
          vendor::Mma<T>(own, {low.z, high.z, low.w, high.w}, x.z, x.w);
        }
      }
      // The 4 spreads the banks.
      __shared__ float of_warps[kWarps][kRows][kColumns + 4];
#pragma unroll
      for (int i = 0; i < 4 * kMTiles * kNTiles; ++i) {
        const int m_tile = i / 4 % kMTiles, n_tile = i / 4 / kMTiles;
        const int row = m_tile * 8 + Lane() % 4 * 2 + i % 2;
        of_warps[warp][row][n_tile * 16 + i / 2 % 2 * 8 + line] =
            sums[n_tile][m_tile][i % 4];
      }
      tile.Epilogue(of_warps);
    }
  }
};

// The 1 lets the compiler spend the registers to have all loads in flight.
template <class T, class Method>
__global__ void __launch_bounds__(Method::kThreads, 1)
    GemvKernel(const __grid_constant__ GemmProblem gemm,
               unsigned early_blocks) {
  if (blockIdx.x < early_blocks)
    WeightTile<T, Method::kColumns>(gemm, 0).Prefetch(Method::kPrefetchBytes);
  vendor::GridDependencySync();
  Method::template Run<T>(gemm);
}

template <class Method, DataTypeSet::Mask kDtypes>
Status MultiplyBy(const GemmProblem& gemm) {
  // So that a missing library shows at once, and not at a larger batch.
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  const dim3 grid(DivideUp(gemm.n, Method::kColumns), 1,
                  DivideUp(gemm.m, Method::kRows));
  // The first blocks prefetch while the kernel before them ends. More than this
  // would hold that one up.
  constexpr int kSmPrefetchBytes = 32 << 10;
  const unsigned early_blocks = vendor::PropertiesOf(gemm.device).sm_count *
                                kSmPrefetchBytes /
                                (Method::kColumns * Method::kPrefetchBytes);
  Status status;
  VisitDataType<kDtypes>(gemm.dtype, [&](auto dtype) {
    status = Launch(gemm.device, GemvKernel<Element<dtype()>, Method>, grid,
                    Method::kThreads, gemm, early_blocks);
  });
  return status;
}

// As a router is. Its few columns leave most SMs without an N tile.
bool IsNarrow(const GemmProblem& p) { return p.n <= 512; }

// Short columns give a block too little to read before it ends.
bool SuitsGemv(const GemmProblem& p) {
  return p.m == 1 && kHalfAndSingle.contains(p.dtype) &&
         p.k >= (kHalves.contains(p.dtype) && !IsNarrow(p) ? 3072 : 512);
}

// Of blocks with one N tile. An SM has registers for two.
double WavesOf(const GemmProblem& p) {
  return p.n / (2.0 * vendor::PropertiesOf(p.device).sm_count *
                SkinnyGemm<1>::kColumns);
}

bool SuitsSkinnyGemm(const GemmProblem& p) {
  if (!kHalves.contains(p.dtype) || !vendor::PropertiesOf(p.device).has_mma)
    return false;
  const double waves = WavesOf(p);
  if (IsNarrow(p))
    return p.k >= 512 && p.m <= 256 && waves * DivideUp(p.m, kMTileRows) <= 1;
  if (p.m > 16) return false;
  // Two M tiles are as much to load as the weights, so only a small layer
  // gains. A small second wave takes almost as long as the first.
  if (waves <= 1) return p.k >= 512 && (p.m <= 8 || p.k <= 4096);
  return p.m <= 8 && p.k >= 1024 && (p.m == 1 || waves >= 1.4);
}

bool SuitsEither(const GemmProblem& p) {
  const int64_t element = SizeOf(p.dtype);
  const int64_t offsets = reinterpret_cast<intptr_t>(p.a.data) |
                          reinterpret_cast<intptr_t>(p.b.data) | p.k * element |
                          (p.m > 1 ? p.a.row_stride : 0) |
                          (p.n > 1 ? p.b.column_stride : 0);
  const bool is_in_packs = p.a.column_stride == element &&
                           p.b.row_stride == element &&
                           offsets % kPackBytes == 0;
  // Few long columns leave most of the card idle, and cuBLASLt splits those.
  // The GEMV has a block for every two columns, so a router fills the card.
  const int64_t short_k = p.m == 1 && p.n >= 128 ? 8192 : 4096;
  const bool is_spread = p.k <= std::max(short_k, 16 * p.n / element);
  return p.batch == 1 && is_in_packs && is_spread &&
         std::max(p.n, p.k) < 1 << 28 && (SuitsGemv(p) || SuitsSkinnyGemm(p));
}

std::optional<GemmProblem> AsSkinny(const GemmProblem& gemm) {
  if (SuitsEither(gemm)) return gemm;
  if (!IsGated(gemm) && SuitsEither(gemm.Transposed()))
    return gemm.Transposed();
  return std::nullopt;
}

}  // namespace

bool SupportsGemv(const GemmProblem& gemm) {
  const std::optional<GemmProblem> skinny = AsSkinny(gemm);
  return skinny && SuitsGemv(*skinny);
}

Status RunGemv(const GemmProblem& gemm) {
  return MultiplyBy<Gemv, kHalfAndSingle>(*AsSkinny(gemm));
}

bool SupportsSkinnyGemm(const GemmProblem& gemm) {
  const std::optional<GemmProblem> skinny = AsSkinny(gemm);
  return skinny && SuitsSkinnyGemm(*skinny);
}

Status RunSkinnyGemm(const GemmProblem& gemm) {
  const GemmProblem skinny = *AsSkinny(gemm);
  if (skinny.m > 8 && !IsNarrow(skinny))
    return MultiplyBy<SkinnyGemm<2>, kHalves>(skinny);
  const double waves = WavesOf(skinny);
  return 1.4 <= waves && waves <= 2
             ? MultiplyBy<SkinnyGemm<1, 2>, kHalves>(skinny)
             : MultiplyBy<SkinnyGemm<1>, kHalves>(skinny);
}

}  // namespace infini::ops::gpu
