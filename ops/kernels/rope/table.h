// RoPE's table of cosines and sines, and the positions that pick its rows.

#ifndef INFINI_OPS_OPS_KERNELS_ROPE_TABLE_H_
#define INFINI_OPS_OPS_KERNELS_ROPE_TABLE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// In M-RoPE a token has a position in time, in height and in width, and each
// turns a section of the pairs.
inline constexpr int kMropeAxes = 3;

template <size_t kAxes>
using Positions = std::array<int64_t, kAxes>;

// Text alone may have one position for each token, even with sections.
inline bool IsMrope(const Tensor& positions, const Integers& section) {
  return !section.empty() && positions.rank() > 1;
}

// Returns the geometry of each token's first position.
Tensor FirstPositions(const Tensor& positions, const Integers& section);

// Which axes turn up to eight neighbouring pairs: a bit for each.
struct PairAxes {
  // Returns the one of three that is for the axis of pair `k`.
  template <class T>
  INFINI_OPS_HOST_DEVICE T
  Pick(int k, const std::array<T, kMropeAxes>& of_axes) const {
    const T time = of_axes[0], height = of_axes[1], width = of_axes[2];
    const T other = of_width >> k & 1 ? width : time;
    return of_height >> k & 1 ? height : other;
  }

  uint32_t of_height, of_width;
};

// Height has the pairs from `height_begin` to `height_end`, and width the rest
// up to `width_end`. Interleaved, each has every third from the start instead.
struct MropeSections {
  static MropeSections Of(const Integers& section, bool interleaved);

  // It has no branch, which would keep a GPU's loads apart.
  INFINI_OPS_HOST_DEVICE PairAxes From(uint32_t first) const {
    const auto before = [first](uint32_t end) {
      const uint32_t count = std::max(end, first) - first;
      return (1u << std::min(count, 8u)) - 1;
    };
    const uint32_t thirds = 0b1001001001001u >> first % 3;
    const uint32_t not_time = ~before(height_begin),
                   to_height = before(height_end);
    return {to_height & (interleaved ? thirds >> 2 : not_time),
            before(width_end) & (interleaved ? thirds >> 1 : ~to_height)};
  }

  uint32_t height_begin, height_end, width_end;
  bool interleaved;
};

// Strides are in bytes. A table that is left out has no rows.
struct RopeTable {
  static RopeTable Of(const Tensor& table, const Tensor& positions,
                      const Integers& section, bool interleaved);

  // Without M-RoPE, all are the first.
  template <size_t kAxes>
  INFINI_OPS_HOST_DEVICE Positions<kAxes> PositionsAt(const char* first) const {
    Positions<kAxes> positions{};
    for (size_t i = 0; i < kAxes; ++i)
      positions[i] = IndexAt(first + int64_t(i) * axis_stride, position_dtype);
    return positions;
  }

  template <size_t kAxes>
  INFINI_OPS_HOST_DEVICE bool Has(const Positions<kAxes>& positions) const {
    bool has_all = true;
    for (size_t i = 0; i < kAxes; ++i)
      has_all &= 0 <= positions[i] && positions[i] < rows;
    return has_all;
  }

  int64_t rows;
  int64_t row_stride;
  int64_t sine;  // From its cosine.
  DataType dtype;
  DataType position_dtype;
  bool is_mrope;
  MropeSections sections;
  int64_t axis_stride;  // Between a token's positions.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ROPE_TABLE_H_
