#include "infini/ops/moe_sum.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const MoeSum::Args& args) {
  Value terms = Wide(args.input);
  if (args.topk_ids.defined()) {
    Value ids = Wide(args.topk_ids);
    if (args.expert_map.defined()) {
      // Ids out of range find the -1 at either end.
      const Value map =
          Wide(args.expert_map)("constant_pad_nd", Integers{1, 1}, -1);
      ids = map("take", ids("clamp", -1, args.expert_map.size(0)) + 1);
    }
    terms = Where((ids >= 0)("unsqueeze", 2), terms, 0);
  }
  return Write(args.output, terms("sum.dim_IntList", Integers{1}));
}

}  // namespace infini::ops::aten
