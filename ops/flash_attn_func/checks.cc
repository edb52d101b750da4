#include <cstdint>

#include "infini/ops/flash_attn_func.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/attention/flash.h"
#include "ops/kernels/attention/options.h"

namespace infini::ops {

StatusOr<FlashAttnFunc::Outputs> FlashAttnFunc::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("q", args.q, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k", args.k, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("v", args.v, 4));
  const int64_t batch = args.q.size(0);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(
      "k", args.k, {batch, args.k.size(1), args.k.size(2), args.q.size(3)}));
  const FlashArguments flash(args, args.k, args.v);
  INFINI_OPS_RETURN_IF_ERROR(flash.Check("k", "v", batch));
  INFINI_OPS_RETURN_IF_ERROR(CheckNoDropout(args.dropout_p));
  const DataType dtype = flash.dtype();
  Outputs outputs = OutputsOf(args, dtype, DataType::kFloat32, dtype);
  if (args.s_dmask.defined() && args.s_dmask.numel() == 0)
    outputs[2] = Like(args.s_dmask);
  return outputs;
}

Status FlashAttnFunc::CheckValues(const Args& args) {
  if (!args.q.device().is_cpu()) return {};
  return FlashArguments(args, args.k, args.v).CheckDescales();
}

}  // namespace infini::ops
