#include "platforms/cpu/simd.h"

#include <cstdio>
#include <cstdlib>

#include "hwy/detect_targets.h"

namespace infini::ops::cpu {
namespace {

int64_t ChooseTarget() {
  const char* variable = std::getenv("INFINI_OPS_SIMD");
  std::string_view limit = variable && *variable ? variable : "avx512";
  if (limit != "avx512" && limit != "avx2" && limit != "baseline") {
    std::fprintf(stderr,
                 "infiniops: INFINI_OPS_SIMD must be avx512, avx2 or baseline; "
                 "ignoring '%s'\n",
                 variable);
    limit = "avx512";
  }
#if HWY_ARCH_X86
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd");
  if ((HWY_TARGETS & HWY_AVX3) && avx512 && limit == "avx512") return HWY_AVX3;
  if ((HWY_TARGETS & HWY_AVX2) && avx2 && limit != "baseline") return HWY_AVX2;
#endif
  return HWY_STATIC_TARGET;
}

}  // namespace

int64_t SimdTarget() {
  static const int64_t target = ChooseTarget();
  return target;
}

bool HasBFloat16Dot() {
#if HWY_ARCH_X86
  return SimdTarget() == HWY_AVX3 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

std::string_view SimdTargetName() {
  if (SimdTarget() == HWY_AVX3) return "avx512";
  return SimdTarget() == HWY_AVX2 ? "avx2" : "baseline";
}

}  // namespace infini::ops::cpu
