#include "infini/ops/runtime/operator_cache.h"

#include <pthread.h>

#include <functional>
#include <iterator>
#include <mutex>
#include <string_view>
#include <utility>

namespace infini::ops::internal {
namespace {

// Guards all caches, and is held across a fork so that the child finds them
// whole. No operator is made or destroyed under it.
std::mutex mutex;

[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

}  // namespace

size_t OperatorCache::Hash::operator()(Span<int64_t> key) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(key.data()),
       key.size() * sizeof(int64_t)});
}

std::shared_ptr<const void> OperatorCache::Find(const CacheKey& key) {
  const std::lock_guard lock(mutex);
  // A model calls with one geometry many times in a row: that needs no hash.
  if (entries_.empty() || key.words() != entries_.front().key) {
    const auto found = index_.find(key.words());
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
  }
  return entries_.front().op;
}

void OperatorCache::Insert(const CacheKey& key,
                           std::shared_ptr<const void> op) {
  std::list<Entry> outside;
  outside.push_back({{key.words().begin(), key.words().end()}, std::move(op)});
  const std::lock_guard lock(mutex);
  // Another thread may have come first.
  if (!index_.emplace(outside.front().key, outside.begin()).second) return;
  entries_.splice(entries_.begin(), outside);
  if (entries_.size() > kCapacity) {
    index_.erase(entries_.back().key);
    outside.splice(outside.begin(), entries_, std::prev(entries_.end()));
  }
}

void OperatorCache::Clear() {
  std::list<Entry> outside;
  const std::lock_guard lock(mutex);
  index_.clear();
  outside.swap(entries_);
}

size_t OperatorCache::size() const {
  const std::lock_guard lock(mutex);
  return entries_.size();
}

}  // namespace infini::ops::internal
