#include "ops/kernels/attention/operands.h"

#include <cmath>
#include <cstring>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

DataType OutputType(const Tensor& q, DataType kv_dtype, const Tensor& out) {
  if (!IsFloat8(q.dtype())) return q.dtype();
  if (!IsFloat8(kv_dtype)) return kv_dtype;
  return out.defined() ? out.dtype() : DataType::kBFloat16;
}

Status CheckCacheType(std::string_view name, const Tensor& cache,
                      DataType dtype) {
  if (cache.dtype() == dtype || IsFloat8(cache.dtype())) return {};
  return InvalidType("`", name, "` must have dtype ", dtype,
                     " or a float8 one, got ", cache.dtype());
}

Status CheckBlockTable(const Tensor& block_table, const Tensor& cache) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("block_table", block_table, 2));
  if (!block_table.defined() || block_table.size(1) == 0 ||
      cache.size(1) <= Attention::kOpen / 2 / block_table.size(1))
    return {};
  return InvalidArgument("`block_table` must span at most 2^59 keys, got ",
                         block_table.size(1), " pages of ", cache.size(1));
}

Status CheckDescale(std::string_view name, const Tensor& descale) {
  if (!descale.defined() || descale.numel() == 0) return {};
  const Strided factors = PerHead(descale);
  const int64_t rows = factors.outer_stride == 0 ? 1 : descale.size(-2);
  const int64_t heads = factors.head_stride == 0 ? 1 : descale.size(-1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t head = 0; head < heads; ++head) {
      float factor;
      std::memcpy(&factor, factors.At(row, 0, head), sizeof(factor));
      if (!(factor >= 0 && std::isfinite(factor))) {
        return InvalidArgument("`", name,
                               "` must be finite and at least 0, got ", factor);
      }
    }
  }
  return {};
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

Attention AttentionOf(int64_t batch, const Tensor& q, const Tensor& k,
                      const Tensor& v, const Tensor& out) {
  // Counted from the end, a packed tensor has no first dimension.
  const auto heads = [](const Tensor& tensor) {
    return Strided::Of(tensor, {-4, -3, -2, -1});
  };
  Attention attention{};
  attention.dtype = out.dtype();
  attention.q_dtype = q.dtype();
  attention.kv_dtype = k.dtype();
  attention.device = q.device().index();
  attention.batch = batch;
  attention.heads = q.size(-2);
  attention.kv_heads = k.size(-2);
  attention.head_size = q.size(-1);
  attention.value_size = out.size(-1);
  attention.q = heads(q);
  attention.out = heads(out);
  attention.query_capacity = q.size(-3);
  attention.k = heads(k);
  attention.v = heads(v);
  attention.rows = k.rank() == 4 ? k.size(0) : batch;
  attention.key_capacity = k.size(-3);
  return attention;
}

void SetPages(const Tensor& block_table, Attention& attention) {
  if (!block_table.defined()) return;
  attention.page_table = IndexArray::Of(block_table);
  attention.pages = attention.rows;
  attention.page_size = attention.key_capacity;
  attention.rows = block_table.size(0);
  attention.key_capacity *= block_table.size(1);
}

void SetSinks(const Tensor& sinks, Attention& attention) {
  attention.sinks = PerHead(sinks);
  attention.sink_dtype = sinks.dtype();
}

void SetNewTokenMask(const Tensor& mask, Attention& attention) {
  if (!mask.defined() || mask.numel() == 0) return;
  attention.mask = Strided::Of(mask, {-3, -2, Strided::kNone, -1});
  attention.mask_dtype = DataType::kBool;
  attention.mask_width = mask.size(-1);
  attention.masks_new_tokens = true;
}

}  // namespace infini::ops
