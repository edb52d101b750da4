#ifndef INFINI_OPS_MATMUL_CONFIG_H_
#define INFINI_OPS_MATMUL_CONFIG_H_

#include "infini/ops/runtime/config.h"

namespace infini::ops {

// The options of the GEMMs and convolutions.
struct MatmulConfig final : CloneableConfig<MatmulConfig> {
  CacheKey CacheFingerprint() const override { return CacheKey(allow_tf32); }

  // Lets a GPU round float32 operands to 10 bits of fraction, for its tensor
  // cores.
  bool allow_tf32 = false;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_MATMUL_CONFIG_H_
