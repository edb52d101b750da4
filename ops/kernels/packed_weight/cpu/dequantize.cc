#include <cstdint>

#include "ops/kernels/packed_weight/dequantization.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {
namespace {

void DequantizeRow(const Dequantization& job, int64_t expert, int64_t row) {
  const PackedWeight& weight = job.weight;
  View1D out = job.out[row];
  out.data += expert * job.out_expert_stride;
  for (int64_t first = 0; first < weight.k(); first += kChunk) {
    DecodedChunk chunk(weight, expert, job.first_row + row, first / kChunk,
                       PackedWeight::WordOf);
    const int run = weight.is_irregular ? 1 : chunk.count;
    for (int j = 0; j < chunk.count; j += run) {
      Convert(ViewOf(chunk.values + j),
              out.From(weight.ColumnAt(expert, first + j)), run);
    }
  }
}

}  // namespace

Status DequantizeRows(const Dequantization& job) {
  if (job.weight.tiles == 0) return {};
  ParallelFor(job.weight.experts * job.rows, job.weight.k(),
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i)
                  DequantizeRow(job, i / job.rows, i % job.rows);
              });
  return {};
}

}  // namespace infini::ops::cpu
