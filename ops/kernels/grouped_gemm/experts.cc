#include "ops/kernels/grouped_gemm/experts.h"

#include <algorithm>
#include <vector>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {
namespace {

// Whether the first one or two dimensions of `tensor` count `rows`, and
// `others` more follow.
bool HasRows(const Tensor& tensor, int64_t rows, int others) {
  const int dims = tensor.rank() - others;
  return (dims == 1 || dims == 2) &&
         tensor.size(0) * (dims == 2 ? tensor.size(1) : 1) == rows;
}

}  // namespace

Status ExpertGemm::Check(std::string_view weights_name) const {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("input", input, 2));
  const int64_t tokens = input.size(0), depth = input.size(1);
  const int per_element = bits == 4 ? 2 : 1;
  if (weights.rank() != 3 || weights.size(2) * per_element != depth) {
    return InvalidArgument("`", weights_name, "` must have shape (experts, N, ",
                           depth, bits == 4 ? " / 2" : "", "), got ",
                           weights.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "top_k", top_k, 1, INT32_MAX / std::max<int64_t>(tokens, 1)));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("block_size_m", block_size, 1, 1 << 16));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("sorted_token_ids", pairs, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("expert_ids", experts, 1));
  if (used.numel() != 1) {
    return InvalidArgument(
        "`num_tokens_post_pad` must be one value, got shape ", used.shape());
  }
  const int64_t rows = tokens * top_k;
  if (factors.defined() && !HasRows(factors, rows, 0)) {
    return InvalidArgument("`topk_weights` must be a vector or a matrix of ",
                           rows, " values, got shape ", factors.shape());
  }
  return {};
}

bool ExpertGemm::OutputFits() const {
  return HasRows(output, input.size(0) * top_k, 1) &&
         output.size(-1) == weights.size(1);
}

Status ExpertGemm::CheckValues() const {
  if (!input.device().is_cpu()) return {};
  const RowMap all = row_map();
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("num_tokens_post_pad", used, 0, all.slots + 1));
  // The thread keeps up to a megabyte, so that a repeated call allocates
  // nothing.
  thread_local std::vector<bool> kept;
  std::vector<bool> large;
  std::vector<bool>& is_named = all.rows <= 1 << 23 ? kept : large;
  is_named.assign(all.rows, false);
  const int64_t slots = all.UsedSlots();
  for (int64_t slot = 0; slot < slots; ++slot) {
    const int64_t expert = IndexAt(all.experts, slot / block_size);
    if (expert >= all.expert_count) {
      return Failure(StatusCode::kOutOfRange,
                     "`expert_ids` must hold indexes below ", all.expert_count,
                     ", got ", expert);
    }
    const int64_t row = all.RowOf(slot);
    if (row < 0 || expert < 0) continue;
    if (is_named[row]) {
      return InvalidArgument("`sorted_token_ids` must name a pair once, got ",
                             row, " twice");
    }
    is_named[row] = true;
  }
  return {};
}

RowMap ExpertGemm::row_map() const {
  const int64_t blocks = std::min<int64_t>(experts.size(0), INT32_MAX);
  return {input.size(0) * top_k,
          std::min(pairs.size(0), blocks * block_size),
          block_size,
          weights.size(0),
          static_cast<int>(top_k),
          View1D::Along(pairs),
          View1D::Along(experts),
          View1D::Along(used)};
}

GroupedGemm ExpertGemm::grouped_gemm() const {
  const int64_t depth = input.size(1);
  return {row_map(),
          weights.size(1),
          depth,
          View2D::Of(input),
          View3D::Of(weights),
          {bits, bits ? depth / scales.size(2) : 0, View3D::Of(scales),
           View3D::Of(zeros)},
          FlatView2D::Of(factors, factors.rank()),
          /*column_factors=*/{},
          /*bias=*/{},
          FlatView2D::Of(output, output.rank() - 1),
          &output};
}

}  // namespace infini::ops
