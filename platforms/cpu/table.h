#ifndef INFINI_OPS_PLATFORMS_CPU_TABLE_H_
#define INFINI_OPS_PLATFORMS_CPU_TABLE_H_

#include <cstdint>

#include "platforms/cpu/elementwise_plan.h"

namespace infini::ops::cpu {

// A functor's result for every 16-bit input.
class Table {
 public:
  Table(ElementwisePlan::ArrayFunction function, const void* functor);

  // The arrays may start at any address.
  void LookUp(const void* from, void* to, int64_t count) const;

 private:
  uint16_t results_[1 << 16];
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_TABLE_H_
