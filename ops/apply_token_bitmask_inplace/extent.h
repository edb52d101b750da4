#ifndef INFINI_OPS_OPS_APPLY_TOKEN_BITMASK_INPLACE_EXTENT_H_
#define INFINI_OPS_OPS_APPLY_TOKEN_BITMASK_INPLACE_EXTENT_H_

#include <algorithm>
#include <cstdint>

#include "infini/ops/apply_token_bitmask_inplace.h"

namespace infini::ops {

inline constexpr int64_t kTokensPerWord = 32;

inline int64_t RowsOf(const Tensor& tensor) {
  return tensor.rank() == 2 ? tensor.size(0) : 1;
}

// The rows and the tokens that both `logits` and `bitmask` hold.
inline int64_t SharedRows(const ApplyTokenBitmaskInplace::Args& args) {
  return std::min(RowsOf(args.logits), RowsOf(args.bitmask));
}

inline int64_t SharedTokens(const ApplyTokenBitmaskInplace::Args& args) {
  return std::min(args.logits.size(-1), args.bitmask.size(-1) * kTokensPerWord);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_APPLY_TOKEN_BITMASK_INPLACE_EXTENT_H_
