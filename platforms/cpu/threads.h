// How many threads the CPU kernels use.

#ifndef INFINI_OPS_PLATFORMS_CPU_THREADS_H_
#define INFINI_OPS_PLATFORMS_CPU_THREADS_H_

#include "infini/ops/runtime/status.h"

namespace infini::ops {

// Sets the number for the whole process.
Status set_num_threads(int count);

// Returns the number set, else that of the process's OpenMP runtime (which
// `torch.set_num_threads` sets), else OMP_NUM_THREADS, else the usable cores.
int get_num_threads();

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_CPU_THREADS_H_
