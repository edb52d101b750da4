#include "ops/selective_state_update/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using SelectiveStateUpdateKernel =
    StatedKernel<SelectiveStateUpdate, ScanOf, RunSelectiveScan>;

INFINI_OPS_END_KERNEL
