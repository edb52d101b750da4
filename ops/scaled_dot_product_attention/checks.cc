#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"
#include "infini/ops/scaled_dot_product_attention.h"
#include "ops/kernels/attention/options.h"
#include "ops/kernels/gemm/shapes.h"

namespace infini::ops {
namespace {

using Args = ScaledDotProductAttention::Args;

Status CheckLike(std::string_view name, const Tensor& tensor, int dim,
                 std::string_view model_name, const Tensor& model) {
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType(name, tensor, model.dtype()));
  if (tensor.size(dim) == model.size(dim)) return {};
  return InvalidArgument("`", name, "` must have the size of `", model_name,
                         "` in dimension ", dim, ", got shapes ",
                         tensor.shape(), " and ", model.shape());
}

Status CheckLeading(const Args& args) {
  auto shape = Broadcast(BatchShape(args.key), BatchShape(args.value));
  if (shape && args.enable_gqa) {
    const int64_t heads = args.query.size(-3);
    INFINI_OPS_RETURN_IF_ERROR(CheckGroups("key", shape->back(), heads));
    shape->back() = heads;
  }
  if (shape && CanBroadcast(*shape, BatchShape(args.query))) return {};
  return InvalidArgument(
      "`query`, `key` and `value` must broadcast in their leading dimensions",
      args.enable_gqa ? "" : ", or have `enable_gqa`", "; got shapes ",
      args.query.shape(), ", ", args.key.shape(), " and ", args.value.shape());
}

}  // namespace

StatusOr<ScaledDotProductAttention::Outputs> ScaledDotProductAttention::Check(
    const Args& args) {
  const int rank = args.enable_gqa ? 3 : 2;
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("query", args.query, rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("key", args.key, rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("value", args.value, rank));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckLike("key", args.key, -1, "query", args.query));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckLike("value", args.value, -2, "key", args.key));
  INFINI_OPS_RETURN_IF_ERROR(CheckNoDropout(args.dropout_p));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckScale("scale", args.scale, args.query.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckLeading(args));
  Outputs outputs = OutputsOf(args, args.query.dtype());
  Tensor::Shape scores = outputs[0].shape;
  scores.back() = args.key.size(-2);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBroadcasts("attn_mask", args.attn_mask, scores));
  return outputs;
}

}  // namespace infini::ops
