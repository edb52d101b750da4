// GEMMs of bfloat16 and int8 on Intel's Advanced Matrix Extensions.

#ifndef INFINI_OPS_PLATFORMS_CPU_AMX_H_
#define INFINI_OPS_PLATFORMS_CPU_AMX_H_

#include <cstdint>

namespace infini::ops::cpu {

// How many rows keep all of the registers busy.
inline constexpr int64_t kAmxRows = 32;

template <class Sum>
struct AmxGemmOf {
  const char* rows;   // Each is `depth` contiguous words.
  int64_t stride;     // From a row to the next, in bytes.
  int64_t row_count;  // At most kAmxRows.
  const Sum* panel;   // `depth` times `width` words.
  int64_t depth;
  int64_t width;  // A multiple of 16.
  Sum* sums;      // `row_count` times `width`.
};

// A word is two bfloat16. The processor takes subnormal numbers for zero.
using AmxGemm = AmxGemmOf<float>;

// A word is four int8.
using AmxInt8Gemm = AmxGemmOf<int32_t>;

// Needs HasAmx(). A sum's bits do not depend on the other rows or columns.
void MultiplyOnAmx(const AmxGemm& product);
void MultiplyOnAmx(const AmxInt8Gemm& product);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_AMX_H_
