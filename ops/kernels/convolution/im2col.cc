#include "ops/kernels/convolution/im2col.h"

#include <algorithm>

#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

constexpr int64_t kPack = 16, kLine = 128;  // Alignments, in bytes.

}  // namespace

Im2colGemm::Im2colGemm(const ConvProblem& c, const Backend& backend)
    : c_(c), backend_(backend), element_(SizeOf(c.dtype)) {
  constexpr int64_t kLeastRows = 256;
  const int64_t row_bytes = (c.depth() + c.filters) * element_;
  const int64_t chunks = DivideUp(
      c.positions(), std::max(backend.chunk_bytes / row_bytes, kLeastRows));
  rows_ = RoundUp(DivideUp(c.positions(), chunks), backend.row_unit);
  // A power of two would put all lines in the same set of a cache.
  line_bytes_ = RoundUp(rows_ * element_, kLine) | kLine;
  window_bytes_ = c.depth() * line_bytes_;
  result_bytes_ = c.filters * line_bytes_;
  groups_ = std::clamp<int64_t>(
      backend.chunk_bytes / (window_bytes_ + result_bytes_), 1, c.groups);
  weight_bytes_ =
      HasMatrixOfWeights()
          ? 0
          : RoundUp(c.groups * c.filters * RoundUp(c.depth() * element_, kPack),
                    kLine);
}

bool Im2colGemm::HasMatrixOfWeights() const {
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

StatusOr<Matrices> Im2colGemm::Weights(char* room) const {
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

Status Im2colGemm::Run(char* memory) const {
  INFINI_OPS_ASSIGN_OR_RETURN(weights, Weights(memory));
  Im2colChunk chunk;
  chunk.windows = {memory + weight_bytes_, window_bytes_, element_,
                   line_bytes_};
  chunk.results = {chunk.windows.At(groups_, 0, 0), result_bytes_, element_,
                   line_bytes_};
  if (backend_.has_row_major_results) {
    chunk.results.row_stride = c_.filters * element_;
    chunk.results.column_stride = element_;
  }
  const Dispatcher multiply(backend_.gemm_kernels());
  GemmProblem gemm{};
  gemm.dtype = c_.dtype;
  gemm.device = c_.device.index();
  gemm.n = c_.filters;
  gemm.k = c_.depth();
  gemm.a = chunk.windows;
  gemm.b = weights;
  gemm.out = chunk.results;
  gemm.alpha = gemm.beta = 1;
  gemm.allow_tf32 = c_.allow_tf32;
  for (int64_t group = 0; group < c_.groups; group += groups_) {
    chunk.first_group = group;
    gemm.batch = chunk.groups = std::min(groups_, c_.groups - group);
    gemm.b.data = weights.At(group, 0, 0);
    if (c_.bias.data) {
      gemm.c = {c_.bias.From(group * c_.filters).data,
                chunk.groups > 1 ? c_.filters * c_.bias.stride : 0, 0,
                c_.bias.stride};
    }
    for (chunk.first = 0; chunk.first < c_.positions(); chunk.first += rows_) {
      chunk.count = std::min(rows_, c_.positions() - chunk.first);
      gemm.m = chunk.rows = RoundUp(chunk.count, backend_.row_unit);
      if (gemm.k > 0) INFINI_OPS_RETURN_IF_ERROR(backend_.im2col(c_, chunk));
      INFINI_OPS_RETURN_IF_ERROR(multiply(gemm));
      INFINI_OPS_RETURN_IF_ERROR(backend_.place(c_, chunk));
    }
  }
  return {};
}

}  // namespace infini::ops
