// mbarriers, named barriers, cluster sync and the async proxy fence.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_BARRIER_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_BARRIER_CUH_

#include <cstdint>

#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu::vendor {

// An mbarrier: a shared variable that goes through phases. One ends when enough
// threads have arrived, and the bytes that they expect have been copied.
class Barrier {
 public:
  // One thread opens it and calls FenceAsyncProxy. The block then syncs.
  __device__ __forceinline__ void Open(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()),
                 "r"(arrivals)
                 : "memory");
  }

  __device__ __forceinline__ void Arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address())
                 : "memory");
  }

  __device__ __forceinline__ void ArriveAndExpect(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()),
        "r"(bytes)
        : "memory");
  }

  // Arrives once this thread's cp.asyncs have ended.
  __device__ __forceinline__ void ArriveAfterCopies() {
    asm volatile(
        "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(address())
        : "memory");
  }

  // Waits for the end of `phase`, which is the current one or the one before.
  // They count from 0, and the one before that has ended.
  __device__ __forceinline__ void Await(unsigned phase) {
    asm volatile(
        "{ .reg .pred ended; again: "
        "mbarrier.try_wait.parity.shared.b64 ended, [%0], %1; "
        "@!ended bra again; }" ::"r"(address()),
        "r"(phase % 2)
        : "memory");
  }

  __device__ __forceinline__ uint32_t address() const {
    return SharedAddress(&state_);
  }

 private:
  uint64_t state_;
};

// TMA and wgmma see this thread's writes to shared memory only after this.
__device__ __forceinline__ void FenceAsyncProxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The block's named barriers, from 1 to 15. One opens when `threads`, in whole
// warps, have synced on it or arrived.
__device__ __forceinline__ void NamedBarrierSync(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

__device__ __forceinline__ void NamedBarrierArrive(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// All threads of a cluster sync, and do not wait for their writes to be seen.
__device__ __forceinline__ void RelaxedClusterSync() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
#endif
}

// They sync, and then see each other's shared memory. A whole fence would wait
// for the card's memory too.
__device__ __forceinline__ void ClusterSync() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::
                   : "memory");
#endif
  RelaxedClusterSync();
}

// Returns the copy of a shared variable that a `block` of the cluster has.
template <class T>
__device__ __forceinline__ const T* InBlock(const T* variable, int block) {
#if __CUDA_ARCH__ >= 900
  return static_cast<const T*>(__cluster_map_shared_rank(variable, block));
#else
  return variable;
#endif
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_BARRIER_CUH_
