#include "platforms/accelerator.h"

namespace infini::ops {

const Device::Type kGpuPlatform = Device::Type::INFINI_OPS_GPU_PLATFORM;
const bool kHasNvidiaOverrides = INFINI_OPS_NVIDIA_OVERRIDES;

}  // namespace infini::ops
