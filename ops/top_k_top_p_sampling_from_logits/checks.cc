#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

namespace {

Status CheckLogprobs(const TopKTopPSamplingFromLogits::Args& args) {
  constexpr int64_t kMost = 1024;
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("num_logprobs", args.num_logprobs, 0,
                   std::min(args.logits.size(1), kMost)));
  if (args.num_logprobs == 0 || args.return_logprobs) return {};
  return InvalidArgument("`num_logprobs` needs `return_logprobs`");
}

// Passes a tensor that is not on the CPU.
Status CheckFromZero(std::string_view name, const Operand& setting, double most,
                     std::string_view range) {
  const Tensor& tensor = setting.tensor();
  if (!tensor.defined() || !tensor.device().is_cpu()) return {};
  for (int64_t row = 0; row < tensor.numel(); ++row) {
    const double value = SettingOf(setting, row);
    if (!(0 <= value && value <= most))
      return InvalidArgument("`", name, "` must be ", range, ", got ", value);
  }
  return {};
}

}  // namespace

StatusOr<TopKTopPSamplingFromLogits::Outputs> TopKTopPSamplingFromLogits::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("logits", args.logits, 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("indices", args.indices, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckChoice(
      "filter_apply_order", args.filter_apply_order, {"top_k_first", "joint"}));
  const int64_t rows = args.logits.size(0);
  const DataType ids =
      args.indices.defined() ? args.indices.dtype() : DataType::kInt32;
  Outputs outputs = OutputsOf(args, ids, DataType::kFloat32, ids);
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
  INFINI_OPS_RETURN_IF_ERROR(
      CheckOneOrEach("temperature", args.temperature, rows));
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("min_p", args.min_p, rows));
  INFINI_OPS_RETURN_IF_ERROR(CheckLogprobs(args));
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
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFromZero("temperature", args.temperature, INFINITY, "0 or more"));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFromZero("min_p", args.min_p, 1, "from 0 to 1"));
  return CheckIndexes("indices", args.indices, 0, args.logits.size(0));
}

}  // namespace infini::ops
