#ifndef INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_
#define INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "infini/ops/runtime/cache_key.h"
#include "infini/ops/runtime/span.h"

namespace infini::ops::internal {

// The most recently used operators of one class. Safe across threads and
// forks. An evicted operator lives until the calls that use it return.
class OperatorCache {
 public:
  static constexpr size_t kCapacity = 1024;

  // Returns null on a miss. Allocates nothing.
  std::shared_ptr<const void> Find(const CacheKey& key);
  void Insert(const CacheKey& key, std::shared_ptr<const void> op);
  void Clear();
  size_t size() const;

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::shared_ptr<const void> op;
  };
  struct Hash {
    size_t operator()(Span<int64_t> key) const;
  };

  std::list<Entry> entries_;  // The most recently used is first.
  std::unordered_map<Span<int64_t>, std::list<Entry>::iterator, Hash> index_;
};

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_OPERATOR_CACHE_H_
