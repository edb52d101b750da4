#ifndef INFINI_OPS_PLATFORMS_CPU_FLOAT_MODE_H_
#define INFINI_OPS_PLATFORMS_CPU_FLOAT_MODE_H_

#include <cstdint>

namespace infini::ops::cpu {

// While this lives, the thread rounds to nearest and keeps subnormal numbers.
// Then it gets its own mode back.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
  uint64_t found_;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_FLOAT_MODE_H_
