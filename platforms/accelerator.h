// The accelerator of this build. Only one small unit depends on it, so builds
// for different ones share their other objects.

#ifndef INFINI_OPS_PLATFORMS_ACCELERATOR_H_
#define INFINI_OPS_PLATFORMS_ACCELERATOR_H_

#include "infini/ops/runtime/device.h"

namespace infini::ops {

// The platform that the build has GPU kernels for, or else the CPU.
extern const Device::Type kGpuPlatform;

// Whether it has NVIDIA's own kernels and cuBLASLt, beside the portable
// kernels.
extern const bool kHasNvidiaOverrides;

// The major release of CUDA that an NVIDIA build has.
extern const int kCudaRelease;

// The platform that "cuda" tensors belong to.
inline Device::Type CudaPlatform() {
  return kGpuPlatform == Device::Type::kCpu ||
                 kGpuPlatform == Device::Type::kMoore
             ? Device::Type::kNvidia
             : kGpuPlatform;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_ACCELERATOR_H_
