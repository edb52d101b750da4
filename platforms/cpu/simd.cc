#include "platforms/cpu/simd.h"

#include <cstdio>
#include <cstdlib>

#include "hwy/detect_targets.h"

#if INFINI_OPS_COMPILES_AMX
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

namespace infini::ops::cpu {
namespace {

// Empty if there is none.
std::string_view ReadLimit() {
  const char* variable = std::getenv("INFINI_OPS_SIMD");
  for (const std::string_view limit : {"", "avx512", "avx2", "baseline"}) {
    if (!variable || variable == limit) return limit;
  }
  std::fprintf(stderr,
               "infiniops: INFINI_OPS_SIMD must be avx512, avx2 or baseline; "
               "ignoring '%s'\n",
               variable);
  return "";
}

std::string_view Limit() {
  static const std::string_view limit = ReadLimit();
  return limit;
}

bool RequestAmx() {
#if INFINI_OPS_COMPILES_AMX
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  constexpr unsigned kBFloat16AndInt8 = 1 << 22 | 1 << 25;
  unsigned a, b, c, features;
  return __get_cpuid_count(7, 0, &a, &b, &c, &features) &&
         (features & kBFloat16AndInt8) == kBFloat16AndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

#if HWY_ARCH_ARM_A64
// Bits of Linux's AT_HWCAP and AT_HWCAP2, which older headers do not name.
constexpr uint64_t kSdotBit = 1 << 20, kBFloat16Bit = 1 << 14;

bool MayUse(int capabilities, uint64_t bit) {
  return Limit() != "baseline" && (getauxval(capabilities) & bit);
}
#endif

int64_t ChooseTarget() {
#if HWY_ARCH_X86
  const std::string_view limit = Limit().empty() ? "avx512" : Limit();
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
#elif HWY_ARCH_ARM_A64
  return MayUse(AT_HWCAP2, kBFloat16Bit);
#else
  return false;
#endif
}

bool HasVnni() {
#if HWY_ARCH_X86
  return SimdTarget() == HWY_AVX3 && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

bool HasSdot() {
#if HWY_ARCH_ARM_A64
  return MayUse(AT_HWCAP, kSdotBit);
#else
  return false;
#endif
}

bool HasAmx() {
  static const bool has = HasBFloat16Dot() && Limit().empty() && RequestAmx();
  return has;
}

std::string_view SimdTargetName() {
  if (HasSdot()) return HasBFloat16Dot() ? "neon_bf16" : "neon_dotprod";
  if (SimdTarget() == HWY_AVX3) return "avx512";
  return SimdTarget() == HWY_AVX2 ? "avx2" : "baseline";
}

}  // namespace infini::ops::cpu
