// A convolution as im2col and a GEMM, a chunk of positions at a time: their
// windows are copied out as rows, multiplied by the weights, and the results
// copied to their places.

#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_IM2COL_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_IM2COL_H_

#include <cstdint>

#include "ops/kernels/convolution/problem.h"
#include "ops/kernels/gemm/gemm.h"
#include "platforms/portable/copy.h"

namespace infini::ops {

struct Im2colChunk {
  int64_t first_group, groups;
  int64_t first, count;  // Of positions.
  int64_t rows;          // `count`, padded with zeros to the backend's unit.
  Matrices windows;      // [groups, rows, depth], contiguous along the rows.
  Matrices results;      // [groups, rows, filters]
};

class Im2colGemm {
 public:
  struct Backend {
    int64_t chunk_bytes;  // What its caches hold.
    int64_t row_unit;
    bool has_row_major_results;
    Status (*copy)(Span<CopyJob>);
    Status (*im2col)(const ConvProblem&, const Im2colChunk&);
    KernelTable<GemmProblem> (*gemm_kernels)();
    Status (*place)(const ConvProblem&, const Im2colChunk&);
  };

  Im2colGemm(const ConvProblem& problem, const Backend& backend);

  int64_t bytes() const {
    return weight_bytes_ + groups_ * (window_bytes_ + result_bytes_);
  }

  // `memory` has `bytes()`, at a multiple of 64.
  Status Run(char* memory) const;

 private:
  bool HasMatrixOfWeights() const;
  StatusOr<Matrices> Weights(char* room) const;

  const ConvProblem& c_;
  const Backend& backend_;
  int64_t element_;
  int64_t rows_, groups_;  // Of a chunk.
  int64_t line_bytes_;     // From an element of a row to the next.
  int64_t weight_bytes_;
  int64_t window_bytes_, result_bytes_;  // Of one group.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_IM2COL_H_
