// Kernels are compiled only for contiguous elements of one dtype. Any other
// operand passes through a buffer, a block at a time.

#ifndef INFINI_OPS_PLATFORMS_CPU_CONVERT_H_
#define INFINI_OPS_PLATFORMS_CPU_CONVERT_H_

#include <cstdint>

#include "infini/ops/runtime/data_type.h"
#include "platforms/portable/strip.h"

namespace infini::ops::cpu {

// Elements in a block. A few blocks of the widest dtype fit the L1 cache.
inline constexpr int64_t kBlock = 1024;

// Room for a block of any dtype.
struct Buffer {
  Strip As(DataType dtype) { return {bytes, SizeOf(dtype), dtype}; }

  alignas(64) char bytes[kBlock * sizeof(double)];
};

// Copies `count` elements, converting them as a C++ cast does.
void Convert(Strip from, Strip to, int64_t count);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_CONVERT_H_
