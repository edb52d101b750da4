#include "ops/kernels/convolution/im2col.h"

#include <algorithm>

#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

constexpr int64_t kPack = 16, kLine = 128;  // Alignments, in bytes.

}  // namespace

Unfolding::Unfolding(const Correlation& c, const Backend& backend)
    : c_(c), backend_(backend), element_(SizeOf(c.dtype)) {
  constexpr int64_t kLeastRows = 256;
  const int64_t row_bytes = (c.depth() + c.filters) * element_;
  const int64_t slabs = DivideUp(
      c.positions(), std::max(backend.slab_bytes / row_bytes, kLeastRows));
  rows_ = RoundUp(DivideUp(c.positions(), slabs), backend.row_unit);
  // A power of two would put all lines in the same set of a cache.
  line_bytes_ = RoundUp(rows_ * element_, kLine) | kLine;
  window_bytes_ = c.depth() * line_bytes_;
  result_bytes_ = c.filters * line_bytes_;
  groups_ = std::clamp<int64_t>(
      backend.slab_bytes / (window_bytes_ + result_bytes_), 1, c.groups);
  weight_bytes_ =
      HasMatrixOfWeights()
          ? 0
          : RoundUp(c.groups * c.filters * RoundUp(c.depth() * element_, kPack),
                    kLine);
}

bool Unfolding::HasMatrixOfWeights() const {
  const Volumes& weight = c_.weight;
  int64_t stride = element_;
  for (int axis = kAxes - 1; axis >= 0; stride *= c_.taps[axis--]) {
    if (c_.taps[axis] > 1 && weight.strides[axis] != stride) return false;
  }
  const int64_t offsets = reinterpret_cast<intptr_t>(weight.data) |
                          weight.line_stride | weight.group_stride;
  return (c_.channels == 1 || weight.outer_stride == stride) &&
         weight.line_stride >= c_.depth() * element_ && offsets % kPack == 0;
}

StatusOr<Matrices> Unfolding::Weights(char* room) const {
  const Volumes& weight = c_.weight;
  if (weight_bytes_ == 0)
    return Matrices{weight.data, weight.group_stride, element_,
                    weight.line_stride};
  const auto tensor = [&](Tensor::Strides strides) {
    for (int64_t& stride : strides) stride /= element_;
    const Tensor::Shape shape = {c_.groups,  c_.filters, c_.channels,
                                 c_.taps[0], c_.taps[1], c_.taps[2]};
    return Tensor(nullptr, shape, c_.dtype, c_.device, strides);
  };
  const int64_t line = RoundUp(c_.depth() * element_, kPack);
  const int64_t row = c_.taps[2] * element_, plane = c_.taps[1] * row;
  const CopyPlan plan(
      tensor(
          {c_.filters * line, line, c_.taps[0] * plane, plane, row, element_}),
      tensor({weight.group_stride, weight.line_stride, weight.outer_stride,
              weight.strides[0], weight.strides[1], weight.strides[2]}));
  const CopyJob job{&plan, room, weight.data};
  INFINI_OPS_RETURN_IF_ERROR(backend_.copy({&job, 1}));
  return Matrices{room, c_.filters * line, element_, line};
}

Status Unfolding::Run(char* memory) const {
  INFINI_OPS_ASSIGN_OR_RETURN(weights, Weights(memory));
  Slab slab;
  slab.windows = {memory + weight_bytes_, window_bytes_, element_, line_bytes_};
  slab.results = {slab.windows.At(groups_, 0, 0), result_bytes_, element_,
                  line_bytes_};
  if (backend_.has_row_major_results) {
    slab.results.row_stride = c_.filters * element_;
    slab.results.column_stride = element_;
  }
  Product product{};
  product.dtype = c_.dtype;
  product.device = c_.device.index();
  product.columns = c_.filters;
  product.depth = c_.depth();
  product.a = slab.windows;
  product.b = weights;
  product.out = slab.results;
  product.alpha = product.beta = 1;
  product.allow_tf32 = c_.allow_tf32;
  for (int64_t group = 0; group < c_.groups; group += groups_) {
    slab.first_group = group;
    product.batch = slab.groups = std::min(groups_, c_.groups - group);
    product.b.data = weights.At(group, 0, 0);
    if (c_.bias.data) {
      product.c = {c_.bias.From(group * c_.filters).data,
                   slab.groups > 1 ? c_.filters * c_.bias.stride : 0, 0,
                   c_.bias.stride};
    }
    for (slab.first = 0; slab.first < c_.positions(); slab.first += rows_) {
      slab.count = std::min(rows_, c_.positions() - slab.first);
      product.rows = slab.rows = RoundUp(slab.count, backend_.row_unit);
      if (product.depth > 0)
        INFINI_OPS_RETURN_IF_ERROR(backend_.unfold(c_, slab));
      INFINI_OPS_RETURN_IF_ERROR(backend_.multiply(product));
      INFINI_OPS_RETURN_IF_ERROR(backend_.place(c_, slab));
    }
  }
  return {};
}

}  // namespace infini::ops
