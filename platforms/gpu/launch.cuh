#ifndef INFINI_OPS_PLATFORMS_GPU_LAUNCH_CUH_
#define INFINI_OPS_PLATFORMS_GPU_LAUNCH_CUH_

#include <cstdint>

#include INFINI_OPS_GPU_ADAPTER

#include "infini/ops/runtime/handle.h"
#include "infini/ops/runtime/status.h"
#include "platforms/gpu/errors.h"
#include "platforms/portable/rounding.h"

// A kernel's code stands between these two.
#define INFINI_OPS_BEGIN_KERNEL \
  namespace infini::ops::gpu {  \
  namespace {
#define INFINI_OPS_END_KERNEL \
  }                           \
  }
#define INFINI_OPS_INLINE __device__ __forceinline__

namespace infini::ops::gpu {

// The grid for a kernel whose blocks go on to further items in a loop.
inline int GridFor(int64_t items) { return items < 1 << 20 ? items : 1 << 20; }

// Queues `kernel` on the current handle's stream, on card `device`, and leaves
// the thread's current card as it was. The kernel calls
// `vendor::GridDependencySync()` before it touches global memory. The blocks
// along y form a cluster, and each has `shared_bytes` of dynamic shared memory.
template <class... Parameters>
Status LaunchWithShared(int device, void (*kernel)(Parameters...), dim3 grid,
                        dim3 block, int shared_bytes,
                        const Parameters&... parameters) {
  // The null is for a kernel without parameters.
  void* arguments[] = {const_cast<Parameters*>(&parameters)..., nullptr};
  const vendor::Error error = vendor::Launch(
      reinterpret_cast<const void*>(kernel), grid, block, shared_bytes,
      arguments, device, HandleScope::current().stream());
  if (error == vendor::kSuccess) return {};
  return LaunchFailure(device, vendor::Describe(error));
}

template <class... Parameters>
Status Launch(int device, void (*kernel)(Parameters...), dim3 grid, dim3 block,
              const Parameters&... parameters) {
  return LaunchWithShared(device, kernel, grid, block, 0, parameters...);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_LAUNCH_CUH_
