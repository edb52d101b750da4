// The paged KV cache of one sequence.

#ifndef GENERATE_CACHE_H_
#define GENERATE_CACHE_H_

#include <cstdint>
#include <vector>

#include "array.h"
#include "config.h"

namespace generate {

// What a forward pass needs to know of its new tokens.
struct Step {
  std::vector<int64_t> positions;
  std::vector<int64_t> slots;        // Where their keys and values go.
  std::vector<int64_t> block_table;  // The sequence's pages, in order.
  int64_t length;                    // Of the sequence, with them.
};

class Cache {
 public:
  struct Layer {
    Array keys, values;  // `[pages, kPageSize, kv_heads, head_dim]`.
  };

  // Has room for `capacity` tokens.
  Cache(const Config& config, int64_t capacity, ops::DataType dtype);

  // Gives the next `count` tokens their slots.
  Step Append(int64_t count);

  const Layer& layer(size_t i) const { return layers_[i]; }
  const Array& cos_sin() const { return cos_sin_; }

 private:
  static constexpr int64_t kPageSize = 16;

  std::vector<Layer> layers_;
  Array cos_sin_;
  std::vector<int64_t> free_pages_;
  std::vector<int64_t> block_table_;
  int64_t length_ = 0;
};

}  // namespace generate

#endif  // GENERATE_CACHE_H_
