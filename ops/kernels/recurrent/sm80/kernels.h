#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_KERNELS_H_

#include <cstddef>

#include "ops/kernels/recurrent/scan.h"

namespace infini::ops::gpu {

// Prompts of a half type on tensor cores. `Rule` is DeltaRule or SelectiveScan.
template <class Rule>
bool SupportsChunkedScan(const Rule& rule);
template <class Rule>
size_t ChunkedScanWorkspace(const Rule& rule);
template <class Rule>
Status RunChunkedScan(const Rule& rule);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_KERNELS_H_
