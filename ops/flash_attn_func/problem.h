#ifndef INFINI_OPS_OPS_FLASH_ATTN_FUNC_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_ATTN_FUNC_PROBLEM_H_

#include "infini/ops/flash_attn_func.h"
#include "ops/kernels/attention/flash.h"

namespace infini::ops {

inline Attention ProblemOf(const FlashAttnFunc::Args& args) {
  Attention attention =
      FlashArguments(args, args.k, args.v).Problem(args.q.size(0));
  attention.key_end = attention.key_capacity;
  return attention;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_ATTN_FUNC_PROBLEM_H_
