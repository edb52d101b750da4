#include "platforms/accelerator.h"

namespace infini::ops {

const Device::Type kGpuPlatform = Device::Type::INFINI_OPS_GPU_PLATFORM;
const bool kHasNvidiaOverrides = INFINI_OPS_NVIDIA_OVERRIDES;

#ifdef INFINI_OPS_CUDA_12
const int kCudaRelease = 12;
#else
const int kCudaRelease = 13;
#endif

}  // namespace infini::ops
