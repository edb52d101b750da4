#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ROUNDING_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ROUNDING_H_

#include <cstdint>

namespace infini::ops {

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return DivideUp(a, b) * b; }

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROUNDING_H_
