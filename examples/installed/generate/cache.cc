#include "cache.h"

#include "rope.h"

namespace generate {

Cache::Cache(const Config& config, int64_t capacity, ops::DataType dtype)
    : cos_sin_(CosSinTable(config.rope, capacity, config.head_dim)) {
  const int64_t pages = (capacity + kPageSize - 1) / kPageSize;
  const ops::Tensor::Shape shape{pages, kPageSize, config.kv_heads,
                                 config.head_dim};
  // No kernel reads a slot before it is written.
  for (int64_t i = 0; i < config.layers; ++i)
    layers_.push_back({Array::Empty(shape, dtype), Array::Empty(shape, dtype)});
  for (int64_t page = 0; page < pages; ++page) free_pages_.push_back(page);
}

Step Cache::Append(int64_t count) {
  Step step;
  for (step.length = length_ + count; length_ < step.length; ++length_) {
    if (length_ % kPageSize == 0) {
      if (free_pages_.empty()) Fail("the cache is full");
      block_table_.push_back(free_pages_.back());
      free_pages_.pop_back();
    }
    step.positions.push_back(length_);
    step.slots.push_back(block_table_.back() * kPageSize + length_ % kPageSize);
  }
  step.block_table = block_table_;
  return step;
}

}  // namespace generate
