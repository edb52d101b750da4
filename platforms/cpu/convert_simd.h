// The conversions of contiguous elements that are common enough for SIMD code.

#ifndef INFINI_OPS_PLATFORMS_CPU_CONVERT_SIMD_H_
#define INFINI_OPS_PLATFORMS_CPU_CONVERT_SIMD_H_

#include <cstdint>

#include "platforms/cpu/cache.h"
#include "platforms/portable/view1d.h"

namespace infini::ops::cpu {

// Returns false, and does nothing, unless both are arrays of float16, bfloat16
// or float32.
bool ConvertFloats(const View1D& from, const View1D& to, int64_t count,
                   Stores stores);

// Copies between ranges that are the same or apart.
void CopyBytes(const char* from, char* to, int64_t bytes, Stores stores);

// Fills `bytes` at any address with copies of `word`, the last one cut short.
void FillBytes(uint64_t word, char* to, int64_t bytes, Stores stores);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_CONVERT_SIMD_H_
