// Launches, and what the driver says of the clusters and the shared memory that
// they may ask for.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_LAUNCH_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_LAUNCH_CUH_

#include <cuda_runtime.h>

#include <atomic>
#include <iterator>

#include "infini/ops/runtime/environment.h"
#include "platforms/nvidia/cluster.cuh"
#include "platforms/nvidia/host.h"

namespace infini::ops::gpu::vendor {

// For tests, dispatch can take any card for one like an RTX 4050, which has
// neither wgmma nor clusters. A launch that asks for more then fails.
struct SmallCard {
  static constexpr int kSms = 20;
  static constexpr int kBlockSharedBytes = 99 << 10;

  static bool IsAssumed() {
    static const bool is_assumed =
        ops::internal::IsSwitchedOn("INFINI_OPS_TEST_SMALL_CARD");
    return is_assumed;
  }
};

static __global__ void Probe() {}

// Whether the code that `device` runs has PDL and clusters. The card
// does not tell: it may run PTX for an older one. All kernels are built for the
// same list.
inline bool RunsHopperCode(int device) {
  static std::atomic<int> versions[64];
  if (static_cast<size_t>(device) >= std::size(versions)) return false;
  if (versions[device] == 0) {
    cudaFuncAttributes attributes{};
    if (OnDevice(device,
                 [&] { return cudaFuncGetAttributes(&attributes, Probe); }))
      cudaGetLastError();
    versions[device] = attributes.ptxVersion;
  }
  return versions[device] >= 90;
}

// Of a block, or 0 if the card cannot be asked.
inline int MostSharedBytes(int device) {
  int bytes = 0;
  cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                         device);
  return bytes;
}

// Allows all that the card has, and not what one launch needs: another thread
// may be about to launch the kernel with more. It has no static shared memory.
inline Error AllowAllSharedMemory(const void* kernel, int device) {
  return cudaFuncSetAttribute(kernel,
                              cudaFuncAttributeMaxDynamicSharedMemorySize,
                              MostSharedBytes(device));
}

inline Error AllowClustersOf(int blocks, const void* kernel) {
  if (blocks <= kMaxClusterBlocks) return kSuccess;
  return cudaFuncSetAttribute(
      kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, true);
}

// How many clusters of `blocks` run at once, if each block takes a whole SM. A
// cluster stays within one GPC, and those differ in size.
inline int ClustersThatFit(int device, int blocks) {
  // Plus 1, once known.
  static std::atomic<int> all[64][kMaxLargeClusterBlocks];
  if (static_cast<size_t>(device) >= std::size(all)) return 0;
  std::atomic<int>& known = all[device][blocks - 1];
  if (known > 0) return known - 1;
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {1, static_cast<unsigned>(blocks), 1};
  cudaLaunchConfig_t config{dim3(1, blocks), dim3(32)};
  config.dynamicSmemBytes = MostSharedBytes(device);
  config.attrs = &cluster;
  config.numAttrs = 1;
  const void* const probe = reinterpret_cast<const void*>(Probe);
  int count = 0;
  const Error failure = OnDevice(device, [&] {
    if (const Error error = AllowAllSharedMemory(probe, device)) return error;
    if (const Error error = AllowClustersOf(blocks, probe)) return error;
    return cudaOccupancyMaxActiveClusters(&count, probe, &config);
  });
  if (failure) cudaGetLastError();
  if (failure && failure != cudaErrorInvalidClusterSize) return 0;
  known = count + 1;
  return count;
}

// Of a portable cluster: a power of 2. A slice of a card, or a small one, may
// have no room for 8.
inline int MaxClusterBlocks(int device) {
  if (!RunsHopperCode(device) || SmallCard::IsAssumed()) return 1;
  int blocks = kMaxClusterBlocks;
  while (blocks > 1 && ClustersThatFit(device, blocks) == 0) blocks /= 2;
  return blocks;
}

// The blocks along y form a cluster.
inline Error Launch(const void* kernel, dim3 grid, dim3 block, int shared_bytes,
                    void** arguments, int device, void* stream) {
  constexpr int kSharedBytesUnasked = 48 << 10;
  if (SmallCard::IsAssumed() &&
      (shared_bytes > SmallCard::kBlockSharedBytes || grid.y > 1))
    return cudaErrorLaunchOutOfResources;
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {1, grid.y, 1};
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = block;
  config.dynamicSmemBytes = shared_bytes;
  config.stream = static_cast<cudaStream_t>(stream);
  config.attrs = attributes;
  config.numAttrs = grid.y > 1 ? 2 : RunsHopperCode(device);
  return OnDevice(device, [&] {
    if (shared_bytes > kSharedBytesUnasked) {
      if (const Error error = AllowAllSharedMemory(kernel, device))
        return error;
    }
    if (const Error error = AllowClustersOf(grid.y, kernel)) return error;
    return cudaLaunchKernelExC(&config, kernel, arguments);
  });
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_LAUNCH_CUH_
