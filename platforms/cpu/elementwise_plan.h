// The part of the elementwise launcher that does not depend on the functor.

#ifndef INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_PLAN_H_
#define INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_PLAN_H_

#include <array>
#include <cstdint>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/cpu/cache.h"
#include "platforms/portable/loop.h"

namespace infini::ops::cpu {

class ElementwisePlan {
 public:
  // Computes `count` elements. Operand 0 is the output; all are arrays of
  // `array_dtype()`.
  using ArrayFunction = void (*)(const void* functor, void* const* operands,
                                 int64_t count, Stores stores);

  ElementwisePlan(DataType result_dtype, Span<const Tensor*> operands);

  DataType array_dtype() const { return array_dtype_; }

  void Run(ArrayFunction function, const void* functor,
           void* const* data) const;

 private:
  struct Job {
    ArrayFunction function;
    const void* functor;
    void* const* data;
    Stores stores;
  };

  void RunDirect(const Job& job, int64_t begin, int64_t end) const;
  void RunBuffered(const Job& job, int64_t begin, int64_t end) const;

  Loop loop_;
  int operand_count_;
  int64_t bytes_ = 0;  // Of all operands.
  DataType result_dtype_;
  DataType array_dtype_;
  std::array<DataType, kMaxOperands> dtypes_;
  std::array<bool, kMaxOperands> buffered_ = {};
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_PLAN_H_
