#include "infini/ops/topk.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// torch chooses any of the elements that tie. Finding the first would take a
// second search.
Status Compose(const Topk::Args& args) {
  const Value top =
      Call("topk", args.input, args.k, args.dim, args.largest, args.sorted);
  INFINI_OPS_RETURN_IF_ERROR(Write(args.values, top[0]));
  return Write(args.indices, top[1]);
}

}  // namespace infini::ops::aten
