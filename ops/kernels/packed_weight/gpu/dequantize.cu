#include <cstdint>

#include "ops/kernels/packed_weight/dequantization.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kChunksEach = kThreads / kPanelRows;

template <class T>
INFINI_OPS_INLINE void StoreChunk(const PackedWeight& weight, int64_t expert,
                                  int64_t first, const DecodedChunk& chunk,
                                  View1D out) {
  constexpr int kSize = kPackSize<T>;
  if (!weight.is_irregular && chunk.count == kChunk &&
      StartsWithPack<T, kSize>(out, kSize)) {
    return Pack<T, kChunk>::From(
               [&](int j) { return CastTo<T>(chunk.values[j]); })
        .Store(out.From(first).data);
  }
#pragma unroll
  for (int j = 0; j < kChunk; ++j) {
    if (j >= chunk.count) break;
    WriteAt(out.From(weight.ColumnAt(expert, first + j)).data,
            CastTo<T>(chunk.values[j]));
  }
}

// A thread takes one chunk of a row, and a block some chunks of a panel. With
// `kLayout` below 0, the layout and the alignment may be any.
template <int kLayout>
__global__ void __launch_bounds__(kThreads)
    DequantizeKernel(const Dequantization job) {
  PackedWeight weight = job.weight;
  if constexpr (kLayout >= 0) {
    constexpr WeightLayout kKnown = layouts::kAll[kLayout];
    weight.layout = kKnown;
    weight.is_irregular = false;
  }
  const auto word_of = [](const char* tile, int row, int index) {
    return kLayout < 0 ? PackedWeight::WordOf(tile, row, index)
                       : ReadAt<uint32_t>(
                             tile + PackedWeight::OffsetOfWord(row, index));
  };
  const int64_t across = DivideUp(weight.k(), kChunk * kChunksEach);
  const int64_t down = DivideUp(job.rows, kPanelRows);
  vendor::GridDependencySync();
  for (int64_t i = blockIdx.x; i < weight.experts * down * across;
       i += gridDim.x) {
    const int64_t expert = i / across / down;
    const int64_t row =
        i / across % down * kPanelRows + threadIdx.x % kPanelRows;
    const int64_t index = i % across * kChunksEach + threadIdx.x / kPanelRows;
    if (row >= job.rows || index * kChunk >= weight.k()) continue;
    const DecodedChunk chunk(weight, expert, job.first_row + row, index,
                             word_of);
    View1D out = job.out[row];
    out.data += expert * job.out_expert_stride;
    VisitElement<kHalfAndSingle>(out.dtype, [&](auto* type) {
      StoreChunk<std::remove_pointer_t<decltype(type)>>(
          weight, expert, index * kChunk, chunk, out);
    });
  }
}

}  // namespace

Status DequantizeRows(const Dequantization& job) {
  const PackedWeight& weight = job.weight;
  const int64_t blocks = weight.experts * DivideUp(job.rows, kPanelRows) *
                         DivideUp(weight.k(), kChunk * kChunksEach);
  if (blocks == 0) return {};
  const auto kernel = weight.is_irregular || !weight.IsAligned()
                          ? DequantizeKernel<-1>
                          : layouts::VisitIndex(weight.layout, [](auto index) {
                              return &DequantizeKernel<decltype(index)::value>;
                            });
  return Launch(job.device, kernel, GridFor(blocks), kThreads, job);
}

}  // namespace infini::ops::gpu
