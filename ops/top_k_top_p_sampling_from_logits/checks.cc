#include <cstdint>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

StatusOr<TopKTopPSamplingFromLogits::Outputs> TopKTopPSamplingFromLogits::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("logits", args.logits, 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("indices", args.indices, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckChoice(
      "filter_apply_order", args.filter_apply_order, {"top_k_first", "joint"}));
  const int64_t rows = args.logits.size(0);
  Outputs outputs = OutputsOf(
      args, args.indices.defined() ? args.indices.dtype() : DataType::kInt32);
  const TensorSpec& out = outputs[0];
  constexpr int64_t kMost = int64_t{1} << 30;
  if (args.logits.size(1) < 1 || args.logits.size(1) > kMost ||
      out.shape[0] > kMost) {
    return InvalidArgument(
        "`logits` must have 1 to 2^30 tokens, for at most 2^30 draws; got "
        "shape ",
        args.logits.shape(), " for ", out.shape[0]);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("top_k", args.top_k, rows));
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("top_p", args.top_p, rows));
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("seed", args.seed, out.shape[0]));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckOneOrEach("offset", args.offset, out.shape[0]));
  if (args.check_nan && !args.logits.device().is_cpu()) {
    return Failure(
        StatusCode::kUnimplemented,
        "`check_nan` must be false on a GPU, where no call waits for a result");
  }
  return outputs;
}

Status TopKTopPSamplingFromLogits::CheckValues(const Args& args) {
  return CheckIndexes("indices", args.indices, 0, args.logits.size(0));
}

}  // namespace infini::ops
