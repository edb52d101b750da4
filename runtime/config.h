#ifndef INFINI_OPS_RUNTIME_CONFIG_H_
#define INFINI_OPS_RUNTIME_CONFIG_H_

#include <memory>
#include <optional>

#include "infini/ops/runtime/cache_key.h"
#include "infini/ops/runtime/cloneable.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

// Implementation indexes. 1 to 7 are variants of the native kernel.
inline constexpr int kNativeImplementation = 0;
inline constexpr int kAtenImplementation = 8;
inline constexpr int kTritonImplementation = 10;

// Chooses how an operator computes. An operator keeps its own immutable clone,
// so the original may change or go after the call.
class Config {
 public:
  Config() = default;
  explicit Config(int implementation_index)
      : implementation_index_(implementation_index) {}
  Config(const Config&) = default;
  Config& operator=(const Config&) = default;
  virtual ~Config() = default;

  // Unset, the lowest index that the device has is used.
  std::optional<int> implementation_index() const {
    return implementation_index_;
  }
  void set_implementation_index(std::optional<int> index) {
    implementation_index_ = index;
  }

  virtual std::unique_ptr<Config> Clone() const;

  // Holds every option of a subclass. Calls share an operator only if their
  // configs have one type and equal fingerprints.
  virtual CacheKey CacheFingerprint() const { return CacheKey(); }

 private:
  std::optional<int> implementation_index_;
};

// The base of a config with options of its own:
//
//   struct TileConfig final : CloneableConfig<TileConfig> {
//     CacheKey CacheFingerprint() const override { return CacheKey(tile); }
//     int tile = 64;
//   };
template <class Derived>
class CloneableConfig : public internal::Cloneable<Config, Derived> {
 public:
  CacheKey CacheFingerprint() const override = 0;
};

// Clones `config`, and fails if the clone lost its type or its state.
StatusOr<std::unique_ptr<const Config>> CheckedClone(const Config& config);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_CONFIG_H_
