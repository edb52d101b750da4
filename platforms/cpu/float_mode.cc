#include "platforms/cpu/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace infini::ops::cpu {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kDefault = _MM_MASK_MASK;

// The register also records which exceptions were raised. That is no mode.
uint64_t Mode() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }
void SetMode(uint64_t mode) { _mm_setcsr(mode | _MM_GET_EXCEPTION_STATE()); }
#elif defined(__aarch64__)
constexpr uint64_t kDefault = 0;

uint64_t Mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void SetMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kDefault = FE_TONEAREST;

uint64_t Mode() { return std::fegetround(); }
void SetMode(uint64_t mode) { std::fesetround(mode); }
#endif

}  // namespace

DefaultFloatMode::DefaultFloatMode() : found_(Mode()) {
  if (found_ != kDefault) SetMode(kDefault);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (found_ != kDefault) SetMode(found_);
}

}  // namespace infini::ops::cpu
