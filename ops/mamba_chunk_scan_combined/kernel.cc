#include "ops/mamba_chunk_scan_combined/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using MambaChunkScanCombinedKernel =
    StatedKernel<MambaChunkScanCombined, ScanOf, RunSelectiveScan>;

INFINI_OPS_END_KERNEL
