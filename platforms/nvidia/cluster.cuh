// A cluster is blocks along y that run at the same time, and can write each
// other's shared memory. Only code for Hopper and later is launched in one.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_CLUSTER_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_CLUSTER_CUH_

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

namespace infini::ops::gpu::vendor {

inline constexpr int kMaxClusterBlocks = 8;

// Some cards take more than that portable size. ClustersThatFit tells.
inline constexpr int kMaxLargeClusterBlocks = 16;

// A shared variable that counts what a cluster's blocks send to this one. It
// serves any number of rounds. Unlike a barrier of the whole cluster, a round
// does not wait for a thread's other writes to reach the card's memory.
class Mailbox {
 public:
  // One thread opens it. Then all threads call Announce, and later AwaitOpen,
  // before anything is sent.
  __device__ __forceinline__ void Open() {
#if __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(Address(&state_))
                 : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
  }

  static __device__ __forceinline__ void Announce() {
#if __CUDA_ARCH__ >= 900
    __cluster_barrier_arrive_relaxed();
#endif
  }

  static __device__ __forceinline__ void AwaitOpen() {
#if __CUDA_ARCH__ >= 900
    __cluster_barrier_wait();
#endif
  }

  // Writes `value` to the copy of the shared variable `to` that `block` has.
  template <class T>
  __device__ __forceinline__ void Send(T value, T* to, unsigned block) {
#if __CUDA_ARCH__ >= 900
    uint32_t words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(value));
#pragma unroll
    for (unsigned i = 0; i < sizeof(T) / 4; ++i) {
      asm volatile(
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, "
          "[%2];" ::"r"(AddressIn(to, block) + 4 * i),
          "r"(words[i]), "r"(AddressIn(&state_, block))
          : "memory");
    }
#endif
  }

  // All threads of the block wait until a round's `bytes` have come.
  __device__ __forceinline__ void Receive(unsigned round, unsigned bytes) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(
                       Address(&state_)),
                   "r"(bytes)
                   : "memory");
    }
    for (unsigned done = 0; !done;) {
      asm volatile(
          "{ .reg .pred p; "
          "mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; "
          "selp.b32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(Address(&state_)), "r"(round % 2)
          : "memory");
    }
#endif
  }

 private:
  static __device__ __forceinline__ uint32_t Address(const void* variable) {
    return __cvta_generic_to_shared(variable);
  }

  static __device__ __forceinline__ uint32_t AddressIn(const void* variable,
                                                       unsigned block) {
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(address)
        : "r"(Address(variable)), "r"(block));
    return address;
  }

  uint64_t state_;
};

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_CLUSTER_CUH_
