// The defaults of those members of an operator's `Args` that are references.

#ifndef INFINI_OPS_RUNTIME_DEFAULTS_H_
#define INFINI_OPS_RUNTIME_DEFAULTS_H_

#include <cstdint>
#include <optional>

#include "infini/ops/runtime/small_vector.h"

namespace infini::ops::internal {

// A Tensor or an Operand that is left out.
template <class T>
const T& None() {
  static const T none(std::nullopt);
  return none;
}

template <int64_t... kValues>
const Integers& IntegersOf() {
  static const Integers integers{kValues...};
  return integers;
}

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_DEFAULTS_H_
