#include "ops/mamba_chunk_scan_combined/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using MambaChunkScanCombinedKernel =
    OneProblemKernel<MambaChunkScanCombined, ScanOf, SelectiveScanKernels>;

INFINI_OPS_END_KERNEL
