#include "infini/ops/runtime/config.h"

namespace infini::ops {

std::unique_ptr<Config> Config::Clone() const {
  return std::make_unique<Config>(*this);
}

StatusOr<std::unique_ptr<const Config>> CheckedClone(const Config& config) {
  return internal::CheckedClone(config, "Config", [&](const Config& clone) {
    return clone.implementation_index() == config.implementation_index() &&
           clone.CacheFingerprint().words() ==
               config.CacheFingerprint().words();
  });
}

}  // namespace infini::ops
