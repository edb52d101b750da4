// The rows that a selection searches, and the passes that spread a row over
// many blocks.
//
// A first kernel reads each row once, and keeps the largest key of each group
// of 16 elements. One block then finds the row's top k from those maxima, and
// reads only about k groups again.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_ROWS_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_ROWS_CUH_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ops/kernels/sampling/gpu/keys.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/piece.cuh"

namespace infini::ops::gpu::sampling {

inline constexpr int kGroupSize = 16;
inline constexpr int kQuad = 4;  // The elements, or maxima, of a block's loads.
inline constexpr int kThreads = 512;  // Of a block that selects, or scans.

struct Rows {
  // The first operand of `piece` has the start of each row. A row long enough
  // to be worth a ScanPart gets `sums_if_long` sums.
  Rows(const Piece& piece, View1D first, int64_t width, Order order,
       int sums_if_long = 0);
  Rows(const Tensor& matrix, Order order, int sums_if_long);

  // Refuses sizes that need indexes of 64 bits.
  static Status CheckSizes(std::string_view name, int64_t count, int64_t width);

  size_t WorkspaceBytes() const;

  // Queues the kernel that fills `workspace`: it finds the groups' maxima, and
  // clears the sums.
  Status Summarize(int device, char* workspace);

  // The number of blocks for each row in a ScanPart. It is even.
  int Parts() const;

  INFINI_OPS_INLINE View1D operator[](uint32_t row) const {
    return {starts(row)[0], stride, dtype};
  }

  template <class Key>
  INFINI_OPS_INLINE Key* MaximaOf(int64_t row) const {
    return reinterpret_cast<Key*>(maxima + row * maxima_bytes);
  }

  // Null if there are none.
  INFINI_OPS_INLINE unsigned long long* SumsOf(int64_t row) const {
    return sum_count > 0 ? sums + row * sum_count : nullptr;
  }

  Indexer<1> starts;
  int64_t stride;
  DataType dtype;
  int width;
  Order order;
  int maxima_bytes;  // Of a row, padded with zeros to whole quads.
  int sum_count;     // Of a row.
  char* maxima = nullptr;
  unsigned long long* sums = nullptr;
};

// Visits the elements of one of the row's `parts`. A thread takes every
// `parts * kThreads`th pack, in any layout.
template <class T, class Visit>
INFINI_OPS_INLINE void ScanPart(View1D row, int width, int part, int parts,
                                Visit visit) {
  constexpr int kInFlight = 4, kSize = kPackSize<T>;
  const int own = (part * kThreads + threadIdx.x) * kSize,
            step = parts * kThreads * kSize, whole = width / kSize * kSize;
  const bool is_aligned = StartsWithPack<T, kSize>(row, width);
#pragma unroll 1
  for (int first = own; first < whole; first += kInFlight * step) {
    Pack<T> packs[kInFlight];
    const auto load_each = [&](auto load) {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        packs[i] = load(first + i * step < whole ? first + i * step : first);
    };
    if (is_aligned) {
      load_each([&](uint32_t start) {
        return Pack<T>::Load(row.data + start * sizeof(T));
      });
    } else {
      load_each([&](int start) { return LoadEach<T>(row.From(start), kSize); });
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * step >= whole) break;
      const Pack<T> pack = packs[i].Now();
#pragma unroll
      for (int k = 0; k < kSize; ++k) visit(pack[k]);
    }
  }
  if (whole == width || whole % step != own) return;
#pragma unroll 1
  for (int i = whole; i < width; ++i) visit(ReadAt<T>(row.From(i).data));
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_ROWS_CUH_
