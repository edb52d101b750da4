// mma.sync, and the ldmatrix and cp.async that feed it, from sm_80 on. `T` is
// Float16 or BFloat16.
//
// An 8 x 8 matrix takes one register in each lane: row `lane / 4`, columns
// `lane % 4 * 2` and the next. As sums in float32 it takes two.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_MMA_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_MMA_CUH_

#include <cstdint>
#include <type_traits>

#include INFINI_OPS_GPU_ADAPTER

namespace infini::ops::gpu::vendor {

// The block's dynamic shared memory. Swizzled tiles need this alignment.
template <class Shared>
__device__ __forceinline__ Shared& DynamicShared() {
  extern __shared__ __align__(1024) char dynamic_shared[];
  return *reinterpret_cast<Shared*>(dynamic_shared);
}

__device__ __forceinline__ uint32_t SharedAddress(const void* variable) {
  return __cvta_generic_to_shared(variable);
}

// Returns `value` of `lane`. All lanes call it.
template <class T>
__device__ __forceinline__ T Shuffle(T value, int lane) {
  return __shfl_sync(0xffffffff, value, lane);
}

// Tells the compiler that all lanes have the same value.
__device__ __forceinline__ int WarpUniform(int value) {
  return Shuffle(value, 0);
}

__device__ __forceinline__ int WarpIndex() {
  return WarpUniform(threadIdx.x / kWarpWidth);
}

// Returns a bit for each lane's `condition`.
__device__ __forceinline__ uint32_t Ballot(bool condition) {
  return __ballot_sync(0xffffffff, condition);
}

// Within 2 ulp. Results below 2^-126 become zero.
__device__ __forceinline__ float Exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Rounds both to nearest even. The first takes the low half.
template <class T>
__device__ __forceinline__ uint32_t RoundPair(float first, float second) {
  uint32_t pair;
  if constexpr (std::is_same_v<T, Float16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

// Returns `(pair - high) * low` for the halves of `both`, each step rounded to
// nearest even.
template <class T>
__device__ __forceinline__ uint32_t ScaledDifferences(uint32_t pair,
                                                      uint32_t both) {
  union Pair {
    uint32_t bits;
    std::conditional_t<std::is_same_v<T, Float16>, __half2, __nv_bfloat162>
        values;
  };
  const auto [low, high] = Pair{both}.values;
  Pair result{};
  result.values = __hmul2(__hsub2(Pair{pair}.values, {high, high}), {low, low});
  return result.bits;
}

// Returns `word & mask | bits`. With two constants, the compiler would take two
// instructions.
__device__ __forceinline__ uint32_t MaskAndSet(uint32_t word, uint32_t mask,
                                               uint32_t bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(bits));
  return word;
}

__device__ __forceinline__ uint4 LoadShared(uint32_t from) {
  uint4 pack;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
               : "r"(from)
               : "memory");
  return pack;
}

// Starts to copy 16 bytes to shared memory, or with `is_read` false, to write
// zeros there. The cache fetches the `kAround` bytes that they lie in.
template <int kAround = 128>
__device__ __forceinline__ void CopyAsync(uint32_t to, const void* from,
                                          bool is_read) {
  asm volatile(
      "cp.async.cg.shared.global.L2::%3B [%0], [%1], 16, %2;" ::"r"(to),
      "l"(from), "r"(is_read ? 16 : 0), "n"(kAround)
      : "memory");
}

// The same for four bytes.
__device__ __forceinline__ void CopyWordAsync(uint32_t to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from)
               : "memory");
}

// Closes the group of this thread's copies since the last one.
__device__ __forceinline__ void CommitCopies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this thread's groups but the latest `kPending`.
template <int kPending>
__device__ __forceinline__ void AwaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Loads four 8 x 8 matrices. Each lane names row `lane % 8` of matrix
// `lane / 8`.
template <bool kTransposed = false>
__device__ __forceinline__ void LoadMatrices(uint32_t (&to)[4], uint32_t row) {
  if constexpr (kTransposed) {
    asm volatile(
        "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
        : "r"(row)
        : "memory");
  } else {
    asm volatile(
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
        : "r"(row)
        : "memory");
  }
}

// The inverse of LoadMatrices<true>. It needs Hopper.
__device__ __forceinline__ void StoreTransposedMatrices(
    uint32_t row, const uint32_t (&from)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, "
      "%4};" ::"r"(row),
      "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
      : "memory");
}

// Returns the transpose of an 8 x 8 matrix.
__device__ __forceinline__ uint32_t Transposed(uint32_t matrix) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
  return matrix;
}

// Adds a * transpose(b) to the four `sums`, for 16 x 16 in `a` and 8 x 16 in
// `b`. The matrices of each operand go down first, and then across.
template <class T>
__device__ __forceinline__ void Mma(float* sums, const uint32_t (&a)[4],
                                    uint32_t b0, uint32_t b1) {
#define INFINI_OPS_MMA(type)                                       \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "        \
      "{%0, %1, %2, %3};"                                          \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, Float16>) {
    INFINI_OPS_MMA("f16");
  } else {
    INFINI_OPS_MMA("bf16");
  }
#undef INFINI_OPS_MMA
}

// The same for int8, with twice the elements in the same bytes.
template <class T>
__device__ __forceinline__ void Mma(int32_t* sums, const uint32_t (&a)[4],
                                    uint32_t b0, uint32_t b1) {
  static_assert(std::is_same_v<T, int8_t>);
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The same for TF32, with half the elements. It ignores their low 13 bits.
__device__ __forceinline__ void MmaTf32(float* sums, const uint32_t (&a)[4],
                                        float b0, float b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(__float_as_uint(b0)),
        "r"(__float_as_uint(b1)));
}

// To nearest, with ties away from zero.
__device__ __forceinline__ uint32_t RoundToTf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

// Names float8_e4m3fn as an operand's type.
struct E4M3 {
  uint8_t code;
};

template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, int8_t>, int32_t, float>;

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_MMA_CUH_
