// The chunked forms of the gated delta rule and of Mamba-2's scan, with
// mma.sync. chunk_record.cuh has their equations.

#include <cstddef>

#include "ops/kernels/recurrent/gpu/staging.h"
#include "ops/kernels/recurrent/sm80/intra_chunk.cuh"
#include "ops/kernels/recurrent/sm80/kernels.h"
#include "ops/kernels/recurrent/sm80/mainloop.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kPack = kPackSize<vendor::Float16>;
constexpr int kUsualKeySize = 128, kMostKeySize = 256;

// Whether a head has one decay for each token, and keys of its values' dtype.
bool HasChunkedForm(const DeltaRule&) { return true; }

bool HasChunkedForm(const SelectiveScan& scan) {
  return ByteStride(scan.a, 1) == 0 && ByteStride(scan.a, 2) == 0 &&
         ByteStride(scan.dt, 3) == 0 &&
         (!scan.dt_bias.defined() || ByteStride(scan.dt_bias, 1) == 0) &&
         scan.q.dtype() == scan.v.dtype() && scan.k.dtype() == scan.v.dtype();
}

template <class Rule>
Staging<Rule> StagingOf(const Rule& rule) {
  const int64_t chunks = Chunks(rule.sequences, kChunkTokens).count();
  Staging staging(rule, chunks * rule.heads() * sizeof(RecordOf<Rule>));
  for (const auto operand : {&Scan::q, &Scan::k, &Scan::v, &Scan::out}) {
    if (!IsInPacks(rule.*operand, kPack)) staging.Add(operand);
  }
  return staging;
}

template <class T, class Rule>
Status RunAs(const Rule& rule, char* scratch) {
  const Chunks chunks(rule.sequences, kChunkTokens);
  auto* const records = reinterpret_cast<RecordOf<Rule>*>(scratch);
  INFINI_OPS_RETURN_IF_ERROR(intra_chunk::Run<T>(rule, chunks, records));
  return rule.key_size() <= kUsualKeySize
             ? mainloop::Run<T, kUsualKeySize>(rule, chunks, records)
             : mainloop::Run<T, kMostKeySize>(rule, chunks, records);
}

}  // namespace

template <class Rule>
bool SupportsChunkedScan(const Rule& rule) {
  return rule.is_prefill && kHalves.contains(rule.v.dtype()) &&
         rule.v.numel() > 0 && rule.value_size() % kPack == 0 &&
         rule.key_size() > 0 && rule.key_size() % kPack == 0 &&
         rule.key_size() <= kMostKeySize && ScanOperands::Fit(rule) &&
         HasChunkedForm(rule) &&
         vendor::PropertiesOf(rule.v.device().index()).has_mma;
}

template <class Rule>
size_t ChunkedScanWorkspace(const Rule& rule) {
  return StagingOf(rule).WorkspaceSize();
}

template <class Rule>
Status RunChunkedScan(const Rule& rule) {
  return StagingOf(rule).Run(rule.v.dtype() == DataType::kFloat16
                                 ? RunAs<vendor::Float16, Rule>
                                 : RunAs<vendor::BFloat16, Rule>);
}

template bool SupportsChunkedScan(const DeltaRule&);
template bool SupportsChunkedScan(const SelectiveScan&);
template size_t ChunkedScanWorkspace(const DeltaRule&);
template size_t ChunkedScanWorkspace(const SelectiveScan&);
template Status RunChunkedScan(const DeltaRule&);
template Status RunChunkedScan(const SelectiveScan&);

}  // namespace infini::ops::gpu
