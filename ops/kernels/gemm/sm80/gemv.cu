#include "ops/kernels/gemm/sm80/gemv.h"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/gpu/epilogue.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kUnroll = 4;  // Packs of a column that a thread loads at once.

// The `kColumns` columns of `b` that a block multiplies with all rows of `a`.
// Places along the depth are in bytes, and what lies past its end reads as 0.
template <class T, int kColumns>
class Slab {
 public:
  // Asks the cache for the first `early_bytes` of each column, and then waits
  // for the earlier kernels. Any more would be evicted before its turn.
  INFINI_OPS_INLINE Slab(const Product& product, int early_bytes)
      : p_(product), bytes_(product.depth * sizeof(T)) {
    if (threadIdx.x < kColumns)
      vendor::Prefetch(Column(threadIdx.x), min(early_bytes, bytes_));
    vendor::AwaitEarlierKernels();
  }

  INFINI_OPS_INLINE int bytes() const { return bytes_; }

  INFINI_OPS_INLINE uint4 FromColumn(int column, int place) const {
    return place < bytes_ ? vendor::LoadOnce(Column(column) + place) : uint4{};
  }

  INFINI_OPS_INLINE uint4 FromRow(int row, int place) const {
    return place < bytes_ && row < p_.rows
               ? *reinterpret_cast<const uint4*>(p_.a.At(0, row, 0) + place)
               : uint4{};
  }

  // Adds up the warps' sums in their order, and writes the results.
  template <int kWarps, int kRows, int kPadded>
  INFINI_OPS_INLINE void Finish(
      const float (&sums)[kWarps][kRows][kPadded]) const {
    __syncthreads();
    const int row = threadIdx.x / kColumns, column = threadIdx.x % kColumns;
    if (row >= kRows) return;
    float total = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) total += sums[warp][row][column];
    WriteResult<T>(p_, 0, row, blockIdx.x * kColumns + column, total);
  }

 private:
  // Those past the last repeat it.
  INFINI_OPS_INLINE const char* Column(int column) const {
    const unsigned last = p_.columns - 1;
    return p_.b.At(0, 0, min(blockIdx.x * kColumns + column, last));
  }

  const Product& p_;
  int bytes_;
};

// All threads of a block lie along the depth.
struct OneRow {
  static constexpr int kColumns = 2;
  static constexpr int kThreads = 4 * kWarp;

  template <class T>
  static INFINI_OPS_INLINE void Run(const Product& product) {
    constexpr int kStep = kThreads * kPackBytes;
    const Slab<T, kColumns> slab(product, kStep);
    float sums[kColumns] = {};
#pragma unroll 1
    for (int place = threadIdx.x * kPackBytes; place < slab.bytes();
         place += kUnroll * kStep) {
      uint4 a[kUnroll], b[kUnroll][kColumns];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j)
          b[u][j] = slab.FromColumn(j, place + u * kStep);
        a[u] = slab.FromRow(0, place + u * kStep);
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
    slab.Finish(of_warps);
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

// Up to `kBands` times 8 rows, on tensor cores. The warps lie along the depth.
// A pack goes from memory straight into two products: that shuffles the depth,
// but alike for both factors.
template <int kBands>
struct SeveralRows {
  static constexpr int kColumns = 16;
  static constexpr int kThreads = 8 * kWarp;

  template <class T>
  static INFINI_OPS_INLINE void Run(const Product& product) {
    constexpr int kStep = 4 * kPackBytes, kWarps = kThreads / kWarp;
    const Slab<T, kColumns> slab(product, 512);
    if constexpr (vendor::kHasMma) {
      const int warp = threadIdx.x / kWarp, line = Lane() / 4;
      float sums[kBands][4] = {};
#pragma unroll 1
      for (int start = warp * kUnroll * kStep; start < slab.bytes();
           start += kWarps * kUnroll * kStep) {
        const int place = start + Lane() % 4 * kPackBytes;
        uint4 a[kBands][kUnroll], b[2][kUnroll];
#pragma unroll
        for (int i = 0; i < 2 * kUnroll; ++i) {
          const int half = i / kUnroll, u = i % kUnroll;
          b[half][u] = slab.FromColumn(8 * half + line, place + u * kStep);
        }
#pragma unroll
        for (int i = 0; i < kBands * kUnroll; ++i) {
          const int band = i % kBands, u = i / kBands;
          a[band][u] = slab.FromRow(8 * band + line, place + u * kStep);
        }
#pragma unroll
        for (int i = 0; i < kBands * kUnroll; ++i) {
          const int band = i % kBands, u = i / kBands;
          const uint4 x = a[band][u], low = b[0][u], high = b[1][u];
          vendor::Mma<T>(sums[band], {low.x, high.x, low.y, high.y}, x.x, x.y);
          vendor::Mma<T>(sums[band], {low.z, high.z, low.w, high.w}, x.z, x.w);
        }
      }
      // The 4 spreads the banks.
      __shared__ float of_warps[kWarps][8 * kBands][kColumns + 4];
#pragma unroll
      for (int i = 0; i < 4 * kBands; ++i) {
        const int row = i / 4 * 8 + Lane() % 4 * 2 + i % 2;
        of_warps[warp][row][i / 2 % 2 * 8 + line] = sums[i / 4][i % 4];
      }
      slab.Finish(of_warps);
    }
  }
};

// The 1 lets the compiler spend the registers to have all loads in flight.
template <class T, class Method>
__global__ void __launch_bounds__(Method::kThreads, 1)
    FewRowsKernel(const __grid_constant__ Product product) {
  Method::template Run<T>(product);
}

template <class Method, DataTypeSet::Mask kDtypes>
Status MultiplyBy(const Product& product) {
  Status status;
  VisitDataType<kDtypes>(product.dtype, [&](auto dtype) {
    status = Launch(product.device, FewRowsKernel<Element<dtype()>, Method>,
                    DivideUp(product.columns, Method::kColumns),
                    Method::kThreads, product);
  });
  return status;
}

// Short columns give a block too little to read before it ends.
bool SuitsOneRow(const Product& p) {
  return p.rows == 1 && kHalfAndSingle.contains(p.dtype) &&
         p.depth >= (kHalves.contains(p.dtype) ? 3072 : 512);
}

bool SuitsSeveralRows(const Product& p) {
  if (p.rows > 16 || !kHalves.contains(p.dtype)) return false;
  const vendor::Card card = vendor::CardAt(p.device);
  // A multiprocessor has registers for two blocks. A small second wave takes
  // almost as long as the first.
  const double waves =
      p.columns / (2.0 * card.processors * SeveralRows<2>::kColumns);
  return card.has_mma && p.depth >= (waves > 1 ? 1024 : 512) &&
         (waves <= 1 || waves >= 1.4);
}

}  // namespace

bool HasFewRows(const Product& p) {
  const int64_t element = SizeOf(p.dtype);
  const int64_t offsets = reinterpret_cast<intptr_t>(p.a.data) |
                          reinterpret_cast<intptr_t>(p.b.data) |
                          p.depth * element |
                          (p.rows > 1 ? p.a.row_stride : 0) |
                          (p.columns > 1 ? p.b.column_stride : 0);
  const bool is_in_packs = p.a.column_stride == element &&
                           p.b.row_stride == element &&
                           offsets % kPackBytes == 0;
  // Few long columns leave most of the card idle, and cuBLASLt splits those.
  const bool is_spread =
      p.depth <= std::max<int64_t>(4096, 16 * p.columns / element);
  return p.batch == 1 && is_in_packs && is_spread &&
         std::max(p.columns, p.depth) < 1 << 28 &&
         (SuitsOneRow(p) || SuitsSeveralRows(p));
}

Status MultiplyFewRows(const Product& product) {
  if (SuitsOneRow(product)) return MultiplyBy<OneRow, kHalfAndSingle>(product);
  return product.rows <= 8 ? MultiplyBy<SeveralRows<1>, kHalves>(product)
                           : MultiplyBy<SeveralRows<2>, kHalves>(product);
}

}  // namespace infini::ops::gpu
