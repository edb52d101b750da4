#include <algorithm>
#include <cmath>

#include "infini/ops/scaled_dot_product_attention.h"
#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/options.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

using SdpaArgs = ScaledDotProductAttention::Args;

// torch's fused kernels take [batch, heads, length, size], with no broadcast.
Value InFourDimensions(const SdpaArgs& args, const Value& tensor,
                       int64_t heads = 0) {
  Integers shape = {1, 1};
  shape.append(args.out.shape());
  shape.end()[-1] = shape.end()[-2] = -1;
  if (heads > 0) shape.end()[-3] = heads;
  return tensor("expand", shape)("flatten.using_ints", 0, -4);
}

DataType CommonType(const SdpaArgs& args) {
  const Tensor& mask = args.attn_mask;
  const DataType dtype = args.query.dtype();
  const DataType wide =
      AttentionComputeType(dtype, ScaleOr(args.scale, args.query.size(-1)));
  // cuDNN reads a float mask as if it had the dtype of the query.
  const bool differs =
      mask.defined() && IsFloat(mask.dtype()) && mask.dtype() != dtype;
  return differs || wide == DataType::kFloat64 ? wide : dtype;
}

// Holds the causal mask too, since torch refuses the two side by side.
Value MaskOf(const SdpaArgs& args) {
  const bool is_bool = args.attn_mask.dtype() == DataType::kBool;
  Value mask = InPacks(args.attn_mask)("atleast_2d");
  if (!is_bool) mask = As(mask, CommonType(args));
  if (!args.is_causal) return mask;
  const Value shown = Range(args.key.size(-2), mask) <=
                      Range(args.query.size(-2), mask)("unsqueeze", 1);
  return is_bool ? mask & shown : Where(shown, mask, -INFINITY);
}

}  // namespace

Status Compose(const SdpaArgs& args) {
  if (args.out.numel() == 0) return {};
  const int64_t queries = args.query.size(-2);
  const int64_t kv_heads =
      args.enable_gqa ? std::max(args.key.size(-3), args.value.size(-3)) : 0;
  const Value mask =
      args.attn_mask.defined() ? InFourDimensions(args, MaskOf(args)) : Value();
  // A key that no query sees may hold anything, so torch must not see it
  // either.
  const auto keys = [&](const Tensor& tensor) {
    Value all =
        InFourDimensions(args, As(InPacks(tensor), CommonType(args)), kv_heads);
    if (!mask.is_given())
      return args.is_causal ? all("slice.Tensor", 2, 0, queries) : all;
    if (kv_heads > 0)
      all = all("repeat_interleave.self_int", args.out.size(-3) / kv_heads, 1);
    const Value shown =
        args.attn_mask.dtype() == DataType::kBool ? mask : ~(mask == -INFINITY);
    return Where(shown("any.dim", 2)("unsqueeze", -1), all, 0);
  };
  // torch scales the -inf of its causal mask too, so the scale must be
  // positive.
  const double scale = ScaleOr(args.scale, args.query.size(-1));
  Value query = As(InPacks(args.query), CommonType(args));
  if (scale <= 0) query = query * (scale < 0 ? -1 : 0);
  const Value out = InFourDimensions(args, query)(
      "scaled_dot_product_attention", keys(args.key), keys(args.value), mask,
      0.0, args.is_causal && !mask.is_given(), scale == 0 ? 1 : std::abs(scale),
      args.enable_gqa);
  return Write(args.out, out("reshape", args.out.shape()));
}

}  // namespace infini::ops::aten
