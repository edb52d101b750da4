#ifndef INFINI_OPS_PLATFORMS_CPU_TILE_H_
#define INFINI_OPS_PLATFORMS_CPU_TILE_H_

#include <cstdint>

#include "platforms/cpu/cache.h"
#include "platforms/portable/view1d.h"

namespace infini::ops::cpu {

// A piece of a matrix that is read column by column and then used row by row,
// while it is still in the cache.
class Tile {
 public:
  static constexpr int64_t kColumns = 128;
  static constexpr int64_t kColumnBytes = 256;

  // An odd number of cache lines, so that a column spreads over the cache.
  static constexpr int64_t RowBytes(int64_t element_size) {
    return (kColumns * element_size / kCacheLine | 1) * kCacheLine;
  }

  // Reads `columns` contiguous columns of `rows` elements. `tops` is the first
  // element of each.
  Tile(View1D tops, int64_t rows, int64_t columns);

  View1D Row(int64_t i) {
    return {bytes_ + i * RowBytes(SizeOf(dtype_)), SizeOf(dtype_), dtype_};
  }

 private:
  alignas(kCacheLine) char bytes_[kColumnBytes * (kColumns + kCacheLine)];
  DataType dtype_;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_TILE_H_
