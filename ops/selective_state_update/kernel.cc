#include "ops/selective_state_update/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using SelectiveStateUpdateKernel =
    OneProblemKernel<SelectiveStateUpdate, ScanOf, SelectiveScanKernels>;

INFINI_OPS_END_KERNEL
