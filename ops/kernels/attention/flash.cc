#include "ops/kernels/attention/flash.h"

#include <algorithm>
#include <cmath>

#include "infini/ops/runtime/checks.h"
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
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType(k_name, k, q.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType(v_name, v, q.dtype()));
  Tensor::Shape shape = k.shape();
  shape.back() = q.size(-1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(k_name, k, shape));
  shape.back() = v.size(-1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(v_name, v, shape));
  INFINI_OPS_RETURN_IF_ERROR(CheckGroups(k_name, k.size(-2), q.size(-2)));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("block_table", block_table, 2));
  if (block_table.defined() && block_table.size(1) > 0 &&
      k.size(1) > Attention::kOpen / 2 / block_table.size(1)) {
    return InvalidArgument("`block_table` must span at most 2^59 keys, got ",
                           block_table.size(1), " pages of ", k.size(1));
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckSlopes(alibi_slopes, batch, q.size(-2)));
  if (window_size.size() != 2) {
    return InvalidArgument("`window_size` must be (left, right), got ",
                           window_size);
  }
  if (!(softcap >= 0 && std::isfinite(softcap))) {
    return InvalidArgument("`softcap` must be finite and at least 0, got ",
                           softcap);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckFactor("softcap", softcap, q.dtype()));
  return CheckScale("softmax_scale", softmax_scale, q.dtype());
}

Attention FlashArguments::Problem(int64_t batch) const {
  // Counted from the end, a packed tensor has no first dimension.
  const auto heads = [](const Tensor& tensor) {
    return Strided::Of(tensor, {-4, -3, -2, -1});
  };
  Attention attention{};
  attention.dtype = attention.q_dtype = attention.kv_dtype = q.dtype();
  attention.device = q.device().index();
  attention.batch = batch;
  attention.heads = q.size(-2);
  attention.kv_heads = k.size(-2);
  attention.head_size = q.size(-1);
  attention.value_size = v.size(-1);
  attention.q = heads(q);
  attention.out = heads(out);
  attention.query_capacity = q.size(-3);
  attention.k = heads(k);
  attention.v = heads(v);
  attention.rows = k.rank() == 4 ? k.size(0) : batch;
  attention.key_capacity = k.size(-3);
  if (block_table.defined()) {
    attention.rows = block_table.size(0);
    attention.key_capacity *= block_table.size(1);
    attention.page_table = IndexArray::Of(block_table);
    attention.pages = k.size(0);
    attention.page_size = k.size(1);
  }
  attention.scale = ScaleOr(softmax_scale, q.size(-1));
  // A lower cap gives the same float32 results, and its inverse may overflow.
  attention.softcap = softcap > 0 ? std::max(softcap, 0x1p-200) : 0;
  attention.window_left = WindowSide(window_size[0]);
  attention.window_right = causal ? 0 : WindowSide(window_size[1]);
  attention.slopes =
      Strided::Of(alibi_slopes, {-2, Strided::kNone, -1, Strided::kNone});
  return attention;
}

Status CheckPages(const Attention& attention, const Sequence& sequence,
                  KeyRange keys) {
  if (!attention.page_table || keys.begin >= keys.end) return {};
  const auto column = [&](int64_t key) {
    return (sequence.first_key + key) / attention.page_size;
  };
  for (int64_t i = column(keys.begin); i <= column(keys.end - 1); ++i) {
    const int64_t page = attention.page_table(sequence.row, i);
    if (page < 0 || page >= attention.pages) {
      return Failure(StatusCode::kOutOfRange,
                     "`block_table` must hold indexes from 0 to ",
                     attention.pages - 1, " for the keys in use, got ", page,
                     " at (", sequence.row, ", ", i, ")");
    }
  }
  return {};
}

}  // namespace infini::ops
