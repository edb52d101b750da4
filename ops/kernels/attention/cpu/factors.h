// Reads the factors that a head has one of: its descales and its ALiBi slope.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_FACTORS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_FACTORS_H_

#include <cstdint>
#include <cstring>

#include "ops/kernels/attention/arrays.h"

namespace infini::ops::cpu {

// `factors` are float32 [batch, 1, heads, 1], or left out.
inline float FactorOr(const Strided& factors, int64_t batch, int64_t head,
                      float factor) {
  if (factors) std::memcpy(&factor, factors.At(batch, 0, head), sizeof(factor));
  return factor;
}

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_FACTORS_H_
