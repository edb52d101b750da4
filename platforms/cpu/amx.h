// GEMMs of bfloat16 on Intel's Advanced Matrix Extensions.

#ifndef INFINI_OPS_PLATFORMS_CPU_AMX_H_
#define INFINI_OPS_PLATFORMS_CPU_AMX_H_

#include <cstdint>

namespace infini::ops::cpu {

// How many rows keep all of the registers busy.
inline constexpr int64_t kAmxRows = 32;

// A word is two bfloat16. The processor takes subnormal numbers for zero.
struct AmxGemm {
  const char* rows;    // Each is `depth` contiguous words.
  int64_t stride;      // From a row to the next, in bytes.
  int64_t row_count;   // At most kAmxRows.
  const float* panel;  // `depth` times `width` words.
  int64_t depth;
  int64_t width;  // A multiple of 16.
  float* sums;    // `row_count` times `width`.
};

// Needs HasAmx(). A sum's bits do not depend on the other rows or columns.
void MultiplyOnAmx(const AmxGemm& product);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_AMX_H_
