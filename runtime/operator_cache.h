#ifndef INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_
#define INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_

#include <cstddef>
#include <memory>

#include "infini/ops/runtime/cache_key.h"

namespace infini::ops::internal {

// The most recently used operators of one class. Safe across threads and
// forks. An evicted operator lives until the calls that use it return.
class OperatorCache {
 public:
  static constexpr size_t kCapacity = 1024;

  OperatorCache();
  ~OperatorCache();

  // Returns null on a miss. Allocates nothing.
  std::shared_ptr<const void> Find(const CacheKey& key);
  void Insert(const CacheKey& key, std::shared_ptr<const void> op);
  void Clear();
  size_t size() const;

 private:
  struct Contents;

  std::unique_ptr<Contents> contents_;
};

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_
