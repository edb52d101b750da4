#include "platforms/portable/kernel.h"
#include "ops/get_cutlass_moe_mm_data/writer.h"
#include "ops/kernels/moe/sort.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using GetCutlassMoeMmDataKernel =
    StatedKernel<GetCutlassMoeMmData, ProblemWriter::Of,
                 SortByExpert<ProblemWriter>>;

INFINI_OPS_END_KERNEL
