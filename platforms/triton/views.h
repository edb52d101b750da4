// Tensors of any layout as the arguments of an operator's Triton kernel, which
// reads them with views.py.

#ifndef INFINI_OPS_PLATFORMS_TRITON_VIEWS_H_
#define INFINI_OPS_PLATFORMS_TRITON_VIEWS_H_

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "infini/ops/runtime/kernel.h"
#include "infini/ops/triton_kernel.h"
#include "platforms/portable/dispatch.h"
#include "platforms/portable/loop.h"

namespace infini::ops::triton {

// An operator's triton_kernel.py. The generator writes the specializations.
template <class Op>
const TritonKernel& KernelOf();

// Adds views.py and strict floats to an operator's source.
jit::Source WithViews(jit::Source source);

// Launches a kernel whose parameters are a view of each operand, `sizes`,
// `count`, and then its own. The first operand is the output. The others may be
// undefined, or one element on the host.
class Views {
 public:
  using Operands = std::initializer_list<const Tensor*>;

  // `count` is that of the elements, in programs of `BLOCK_SIZE`. The tuning
  // key is `num_elements`. `dtype` is the result's.
  static Views OfElements(const Config& config, DataType dtype,
                          Operands operands);

  // Axis 0 is the last dimension, and `count` is that of the rows, in programs
  // of `ROWS`. The tuning keys are `num_rows` and `width`.
  static Views OfRows(const Config& config, Operands operands);

  Status Launch(const TritonKernel& kernel, Operands operands,
                std::initializer_list<jit::Argument> own) const;

 private:
  static constexpr int kAxes = 3;

  Views(const Config& config, bool has_rows, DataType dtype,
        std::vector<Axis> axes, Operands operands);

  Status LaunchAt(const TritonKernel& kernel, const Offsets& offsets,
                  Operands operands, Span<jit::Argument> own) const;

  const TritonConfig& config_;
  bool has_rows_;
  DataType compute_type_;
  Axis axes_[kAxes];         // Their strides count elements.
  std::vector<Axis> outer_;  // Each of their positions is a launch.
  int64_t launches_ = 1;
  int64_t count_;
  DataType index_type_;
  bool is_regular_ = true;  // Each size and stride is 1 or a multiple of 16.
};

}  // namespace infini::ops::triton

#endif  // INFINI_OPS_PLATFORMS_TRITON_VIEWS_H_
