#include "ops/kernels/attention/flash.h"

#include <algorithm>
#include <cmath>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"
#include "ops/kernels/attention/options.h"

namespace infini::ops {
namespace {

int64_t WindowSide(int64_t size) {
  return size < 0 ? Attention::kOpen : std::min(size, +Attention::kOpen);
}

Status CheckSlopes(const Tensor& slopes, int64_t batch, int64_t heads) {
  const Tensor::Shape shape = slopes.shape();
  if (!slopes.defined() || shape == Tensor::Shape{heads} ||
      shape == Tensor::Shape{batch, heads})
    return {};
  return InvalidArgument("`alibi_slopes` must have shape (", heads, ",) or (",
                         batch, ", ", heads, "), got ", shape);
}

}  // namespace

Status FlashArguments::Check(std::string_view k_name, std::string_view v_name,
                             int64_t batch) const {
  INFINI_OPS_RETURN_IF_ERROR(CheckCacheType(k_name, k, dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType(v_name, v, k.dtype()));
  Tensor::Shape shape = k.shape();
  shape.back() = q.size(-1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(k_name, k, shape));
  shape.back() = v.size(-1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(v_name, v, shape));
  INFINI_OPS_RETURN_IF_ERROR(CheckGroups(k_name, k.size(-2), q.size(-2)));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("s_aux", s_aux, {q.size(-2)}));
  const Tensor::Shape factors = {batch, k.size(-2)};
  INFINI_OPS_RETURN_IF_ERROR(CheckBroadcasts("q_descale", q_descale, factors));
  INFINI_OPS_RETURN_IF_ERROR(CheckBroadcasts("k_descale", k_descale, factors));
  INFINI_OPS_RETURN_IF_ERROR(CheckBroadcasts("v_descale", v_descale, factors));
  INFINI_OPS_RETURN_IF_ERROR(CheckSlopes(alibi_slopes, batch, q.size(-2)));
  if (window_size.size() != 2) {
    return InvalidArgument("`window_size` must be (left, right), got ",
                           window_size);
  }
  if (!(softcap >= 0 && std::isfinite(softcap))) {
    return InvalidArgument("`softcap` must be finite and at least 0, got ",
                           softcap);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckFactor("softcap", softcap, dtype()));
  return CheckScale("softmax_scale", softmax_scale, dtype());
}

Status FlashArguments::CheckDescales() const {
  INFINI_OPS_RETURN_IF_ERROR(CheckDescale("q_descale", q_descale));
  INFINI_OPS_RETURN_IF_ERROR(CheckDescale("k_descale", k_descale));
  return CheckDescale("v_descale", v_descale);
}

Attention FlashArguments::Problem(int64_t batch) const {
  Attention attention = AttentionOf(batch, q, k, v, out);
  attention.lse = LseOf(softmax_lse);
  attention.scale = ScaleOr(softmax_scale, q.size(-1));
  // A lower cap gives the same float32 results, and its inverse may overflow.
  attention.softcap = softcap > 0 ? std::max(softcap, 0x1p-200) : 0;
  attention.window_left = WindowSide(window_size[0]);
  attention.window_right = causal ? 0 : WindowSide(window_size[1]);
  attention.slopes = PerHead(alibi_slopes);
  attention.q_descale = PerHead(q_descale);
  attention.k_descale = PerHead(k_descale);
  attention.v_descale = PerHead(v_descale);
  SetSinks(s_aux, attention);
  return attention;
}

}  // namespace infini::ops
