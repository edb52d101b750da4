// Which instruction sets the kernels are compiled for, and which one runs.
// Include this before any Highway header.

#ifndef INFINI_OPS_PLATFORMS_CPU_SIMD_H_
#define INFINI_OPS_PLATFORMS_CPU_SIMD_H_

#include <cstdint>
#include <string_view>

// Each set costs compile time, so only AVX-512, AVX2 and the baseline remain.
// On Arm that is NEON. Sets with no fixed width would not suit the kernels.
#define HWY_DISABLED_TARGETS                                           \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | \
   HWY_AVX10_2 | HWY_NEON | HWY_NEON_BF16 | HWY_ALL_SVE)
#define HWY_DISABLE_PCLMUL_AES

// NEON needs no target attribute, and under GCC one would clash with `-mcpu`.
#ifdef __aarch64__
#define HWY_DISABLE_ATTR
#endif

// An older compiler's assembler may not know the instructions.
#if defined(__x86_64__) && (__GNUC__ >= 11 || __clang_major__ >= 12)
#define INFINI_OPS_COMPILES_AMX 1
#else
#define INFINI_OPS_COMPILES_AMX 0
#endif

// Lets the assembler take SDOT and BFDOT. Debian 12's takes them only on top of
// Armv8.2, so a build for less names an architecture that has all it may use.
#if defined(__ARM_FEATURE_DOTPROD) || defined(__ARM_FEATURE_SVE)
#define INFINI_OPS_ALLOW_ARM_DOTS \
  ".arch_extension dotprod\n.arch_extension bf16\n"
#else
#define INFINI_OPS_ALLOW_ARM_DOTS ".arch armv8.6-a+crypto+fp16\n"
#endif

namespace infini::ops::cpu {

// Returns the Highway target that runs: the best that this processor has, and
// no better than INFINI_OPS_SIMD ("avx512", "avx2" or "baseline") if it is set.
int64_t SimdTarget();
std::string_view SimdTargetName();

// Whether that target is AVX-512 or NEON, on a processor with bfloat16 dot
// products. On Arm, a limit of "baseline" rules out these and SDOT.
bool HasBFloat16Dot();

// The same for dot products of bytes: x86's, and Arm's.
bool HasVnni();
bool HasSdot();

// Whether the processor also has AMX, and INFINI_OPS_SIMD sets no limit. The
// first call asks Linux to let this process use it.
bool HasAmx();

}  // namespace infini::ops::cpu

// Returns `INFINI_OPS_IN_TARGET(namespace)`, which the user of this defines,
// for the namespace of the target that runs.
#define INFINI_OPS_RETURN_FOR_SIMD_TARGET()    \
  HWY_VISIT_AVX3(INFINI_OPS_RETURN_IF_TARGET_) \
  HWY_VISIT_AVX2(INFINI_OPS_RETURN_IF_TARGET_) \
  return INFINI_OPS_IN_TARGET(HWY_STATIC_NAMESPACE)

#define INFINI_OPS_RETURN_IF_TARGET_(target, space) \
  if (::infini::ops::cpu::SimdTarget() == (target)) \
    return INFINI_OPS_IN_TARGET(space);

#endif  // INFINI_OPS_PLATFORMS_CPU_SIMD_H_
