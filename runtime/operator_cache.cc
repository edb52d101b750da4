#include "infini/ops/runtime/operator_cache.h"

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <list>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace infini::ops::internal {
namespace {

// Guards all caches, and is held across a fork so that the child finds them
// whole. No operator is made or destroyed under it.
std::mutex mutex;

[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

struct Entry {
  std::vector<int64_t> key;
  std::shared_ptr<const void> op;
};

struct Hash {
  size_t operator()(Span<int64_t> key) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(key.data()),
         key.size() * sizeof(int64_t)});
  }
};

}  // namespace

struct OperatorCache::Contents {
  std::list<Entry> entries;  // The most recently used is first.
  std::unordered_map<Span<int64_t>, std::list<Entry>::iterator, Hash> index;
};

OperatorCache::OperatorCache() : contents_(std::make_unique<Contents>()) {}
OperatorCache::~OperatorCache() = default;

std::shared_ptr<const void> OperatorCache::Find(const CacheKey& key) {
  auto& [entries, index] = *contents_;
  const std::lock_guard lock(mutex);
  // A model calls with one geometry many times in a row: that needs no hash.
  if (entries.empty() || key.words() != entries.front().key) {
    const auto found = index.find(key.words());
    if (found == index.end()) return nullptr;
    entries.splice(entries.begin(), entries, found->second);
  }
  return entries.front().op;
}

void OperatorCache::Insert(const CacheKey& key,
                           std::shared_ptr<const void> op) {
  std::list<Entry> outside;
  outside.push_back({{key.words().begin(), key.words().end()}, std::move(op)});
  auto& [entries, index] = *contents_;
  const std::lock_guard lock(mutex);
  // Another thread may have come first.
  if (!index.emplace(outside.front().key, outside.begin()).second) return;
  entries.splice(entries.begin(), outside);
  if (entries.size() > kCapacity) {
    index.erase(entries.back().key);
    outside.splice(outside.begin(), entries, std::prev(entries.end()));
  }
}

void OperatorCache::Clear() {
  std::list<Entry> outside;
  const std::lock_guard lock(mutex);
  contents_->index.clear();
  outside.swap(contents_->entries);
}

size_t OperatorCache::size() const {
  const std::lock_guard lock(mutex);
  return contents_->entries.size();
}

}  // namespace infini::ops::internal
