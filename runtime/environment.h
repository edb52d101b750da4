#ifndef INFINI_OPS_RUNTIME_ENVIRONMENT_H_
#define INFINI_OPS_RUNTIME_ENVIRONMENT_H_

#include <cstdlib>
#include <string_view>

namespace infini::ops::internal {

// Whether an environment variable is set, and neither empty nor "0".
inline bool IsSwitchedOn(const char* variable) {
  const char* value = std::getenv(variable);
  return value && *value && std::string_view(value) != "0";
}

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_ENVIRONMENT_H_
