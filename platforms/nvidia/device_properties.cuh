// What the host needs to know of a card to choose a kernel and its grid.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_DEVICE_PROPERTIES_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_DEVICE_PROPERTIES_CUH_

#include <atomic>
#include <cstdint>
#include <iterator>

#include "platforms/nvidia/adapter.cuh"

// 2 in machine code for sm_90a, which alone has wgmma. 1 from sm_80 on.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define INFINI_OPS_TENSOR_CORE_LEVEL 2
#elif __CUDA_ARCH__ >= 800
#define INFINI_OPS_TENSOR_CORE_LEVEL 1
#else
#define INFINI_OPS_TENSOR_CORE_LEVEL 0
#endif

namespace infini::ops::gpu::vendor {

// What the code being compiled may use.
inline constexpr bool kHasMma = INFINI_OPS_TENSOR_CORE_LEVEL >= 1;
inline constexpr bool kHasWgmma = INFINI_OPS_TENSOR_CORE_LEVEL == 2;

struct alignas(8) DeviceProperties {
  // Of a block. The system takes 1 KiB.
  int MaxSharedBytes() const { return sm_shared_bytes - 1024; }

  int32_t sm_shared_bytes;
  int16_t sm_count;
  bool has_mma;  // These two are of the code that it runs.
  bool has_wgmma;
};

// An H100 may run code without wgmma, if the build has no sm_90a. The bound on
// this kernel's threads tells the host which code was loaded.
static __global__ void __launch_bounds__(kWarpWidth
                                         << INFINI_OPS_TENSOR_CORE_LEVEL)
    LevelProbe() {}

// All zeros if the card cannot be asked. A launch then says why.
static inline DeviceProperties PropertiesOf(int device) {
  static std::atomic<DeviceProperties> all[64];
  if (static_cast<size_t>(device) >= std::size(all)) return {};
  if (const DeviceProperties known = all[device]; known.sm_count > 0)
    return known;
  cudaFuncAttributes probe{};
  int sm_count = 0, shared_bytes = 0;
  if (OnDevice(device,
               [&] { return cudaFuncGetAttributes(&probe, LevelProbe); }) ||
      cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount,
                             device) ||
      cudaDeviceGetAttribute(
          &shared_bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor, device)) {
    cudaGetLastError();
    return {};
  }
  const bool has_mma = probe.maxThreadsPerBlock >= kWarpWidth << 1;
  const bool has_wgmma = probe.maxThreadsPerBlock == kWarpWidth << 2;
  return all[device] =
             SmallCard::IsAssumed()
                 ? DeviceProperties{SmallCard::kBlockSharedBytes + 1024,
                                    SmallCard::kSms, has_mma, false}
                 : DeviceProperties{shared_bytes,
                                    static_cast<int16_t>(sm_count), has_mma,
                                    has_wgmma};
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_DEVICE_PROPERTIES_CUH_
