#include <algorithm>
#include <cstdint>

#include "ops/kernels/sampling/gpu/rows.cuh"
#include "platforms/gpu/lanes.cuh"

namespace infini::ops::gpu::sampling {
namespace {

constexpr int kSliceThreads = 256;
constexpr int kPacksPerThread = 4;
constexpr int kSlicePacks = kSliceThreads * kPacksPerThread;

// A block takes one of the `slices` of a row.
template <class T>
__global__ void __launch_bounds__(kSliceThreads)
    FindGroupMaxima(const Rows rows, const uint32_t slices) {
  constexpr int kSize = kPackSize<T>, kStep = kSliceThreads * kSize;
  const uint32_t row = blockIdx.x / slices, slice = blockIdx.x % slices;
  const View1D view = rows[row];
  const int first = (slice * kSlicePacks + threadIdx.x) * kSize;
  vendor::GridDependencySync();
  Pack<T> packs[kPacksPerThread];
#pragma unroll
  for (int i = 0; i < kPacksPerThread; ++i)
    packs[i] = LoadPadded<T>(view, first + i * kStep, rows.width);
  if (slice == 0) {
#pragma unroll 1
    for (int i = threadIdx.x; i < rows.sum_count; i += kSliceThreads)
      rows.SumsOf(row)[i] = 0;
  }
  const int padded_width = rows.maxima_bytes / sizeof(KeyFor<T>) * kGroupSize;
  KeyFor<T>* const maxima = rows.MaximaOf<KeyFor<T>>(row);
#pragma unroll
  for (int i = 0, start = first; i < kPacksPerThread; ++i, start += kStep) {
    const KeyFor<T> key = AcrossLanes<kGroupSize / kSize>(
        rows.order.Largest(packs[i].Now()), Greater());
    if (first % kGroupSize == 0 && start < padded_width)
      maxima[start / kGroupSize] = start < rows.width ? key : 0;
  }
}

Piece PieceOfRows(const Tensor& matrix) {
  return {{static_cast<char*>(matrix.data())},
          1,
          {{matrix.size(0), {ByteStride(matrix, 0)}}}};
}

}  // namespace

Rows::Rows(const Piece& piece, View1D first, int64_t width, Order order,
           int sums_if_long)
    : starts(piece),
      stride(first.stride),
      dtype(first.dtype),
      width(width),
      order(order) {
  constexpr int64_t kLong = 16384;
  const int key_bytes = kHalfAndSingle.contains(dtype) ? 4 : 8;
  maxima_bytes = RoundUp(DivideUp(width, kGroupSize), kQuad) * key_bytes;
  sum_count = width >= kLong ? sums_if_long : 0;
}

Rows::Rows(const Tensor& matrix, Order order, int sums_if_long)
    : Rows(PieceOfRows(matrix), View1D::Along(matrix), matrix.size(1), order,
           sums_if_long) {}

Status Rows::CheckSizes(std::string_view name, int64_t count, int64_t width) {
  if (std::max(count, width) <= Piece::kMaxSize) return {};
  return Failure(StatusCode::kUnimplemented, "on a GPU, `", name,
                 "` must have at most 2^30 rows of at most 2^30 elements, got ",
                 count, " of ", width);
}

size_t Rows::WorkspaceBytes() const {
  return starts.size() * (maxima_bytes + sum_count * sizeof(*sums));
}

Status Rows::Summarize(int device, char* workspace) {
  const int64_t count = starts.size();
  maxima = workspace;
  sums = reinterpret_cast<unsigned long long*>(maxima + count * maxima_bytes);
  const uint32_t slices =
      DivideUp(width * SizeOf(dtype), kSlicePacks * kPackBytes);
  Status status;
  VisitDataType<kOrderedDataTypes>(dtype, [&](auto type) {
    status = Launch(device, FindGroupMaxima<Element<decltype(type)::value>>,
                    count * slices, kSliceThreads, *this, slices);
  });
  return status;
}

int Rows::Parts() const {
  // Each part reads all of its row's maxima, so they should be few.
  constexpr int64_t kFillsTheCard = 1024, kMost = 32;
  const int64_t sweeps = DivideUp(width * SizeOf(dtype), kThreads * kPackBytes);
  return RoundUp(
      std::min({sweeps, DivideUp(kFillsTheCard, starts.size()), kMost}), 2);
}

}  // namespace infini::ops::gpu::sampling
