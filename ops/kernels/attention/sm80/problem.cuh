// Attention as the tensor-core kernels take it, and their entry points.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/padding.cuh"
#include "ops/kernels/attention/gpu/tiles.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {

inline constexpr int kMaxHeadSize = 256;
inline constexpr int kMaxLength = 1 << 29;  // So that 32 bits hold any index.
inline constexpr int kMmaRows = 16;         // Those of one warp's product.
inline constexpr int kHopperRows = 128;     // A tile's, for two warpgroups.
inline constexpr double kLog2E = 1.4426950408889634;

struct Problem : Attention {
  struct Row {
    int query;
    int head;
  };

  explicit Problem(const Attention& attention)
      : Attention(attention),
        group(heads / kv_heads),
        by_group(group),
        by_page_size(page_table && key_capacity > 0 ? page_size : 1),
        log2_scale(scale * kLog2E),
        log2_softcap(softcap * kLog2E),
        scale_over_softcap(softcap > 0 ? scale / softcap : 0),
        is_plain(log2_scale > 0 && softcap == 0 && !slopes) {}

  INFINI_OPS_HOST_DEVICE bool NeedsPrefill(int64_t decode_rows) const {
    return query_capacity * group > decode_rows;
  }

  INFINI_OPS_INLINE Row RowOf(const Tile& tile, int row) const {
    uint32_t query = tile.first_row + row;
    const int member = by_group.Divide(query);
    return {static_cast<int>(query),
            static_cast<int>(tile.kv_head) * group + member};
  }

  // A row's address in `q`, `out` or `lse`. Null for one past the tile's last.
  INFINI_OPS_INLINE char* RowIn(const Strided& array, const Tile& tile,
                                int row) const {
    const auto [query, head] = RowOf(tile, row);
    return row < tile.rows ? tile.RowIn(array, query, head) : nullptr;
  }

  // As Locate, but a key that the tile does not see has no page.
  INFINI_OPS_INLINE KeyPlace PlaceOf(const Tile& tile, int key) const {
    if (key < tile.keys.begin || key >= tile.keys.end) return {-1, 0};
    return PlaceOf(tile.sequence, key);
  }

  INFINI_OPS_INLINE KeyPlace PlaceOf(const Sequence& sequence, int key) const {
    uint32_t position = sequence.first_key + key;
    if (!page_table) return {sequence.row, position};
    const uint32_t within = by_page_size.Divide(position);
    const int64_t page = page_table(sequence.row, position);
    return {page < pages ? page : -1, within};
  }

  int group;
  Divisor by_group;
  Divisor by_page_size;

  // The kernels keep scores multiplied by log2(e), and raise 2 to them.
  float log2_scale;
  float log2_softcap;
  float scale_over_softcap;
  bool is_plain;  // A score is its product times a positive number.
};

// A key's address in `k` or `v`. Null if it has no page.
INFINI_OPS_INLINE const char* KeyIn(const Strided& array, const Tile& tile,
                                    KeyPlace place) {
  return place.page < 0 ? nullptr
                        : array.At(place.page, place.position, tile.kv_head);
}

// Returns `visit(element, size)`. The first is of the problem's type, and the
// second is a std::integral_constant, the multiple of 64 that heads are padded
// to.
template <class Visit>
auto VisitShape(const Attention& attention, Visit visit) {
  const int64_t size = std::max(attention.head_size, attention.value_size);
  const auto with = [&](auto element) {
    if (size <= 64) return visit(element, std::integral_constant<int, 64>());
    if (size <= 128) return visit(element, std::integral_constant<int, 128>());
    if (size <= 192) return visit(element, std::integral_constant<int, 192>());
    return visit(element, std::integral_constant<int, kMaxHeadSize>());
  };
  return attention.dtype == DataType::kFloat16 ? with(vendor::Float16())
                                               : with(vendor::BFloat16());
}

// Decode takes the sequences of at most `decode_rows`, and either prefill takes
// the others. The prefill clears the padding tokens, or decode if none is
// needed. A workspace has the bytes asked for, and is null if those are none.
size_t DecodeBytes(const Problem& problem, vendor::DeviceProperties properties);
Status Decode(const Problem& problem, int64_t decode_rows,
              vendor::DeviceProperties properties, void* workspace);

size_t HopperPrefillBytes(const Problem& problem,
                          vendor::DeviceProperties properties);
Status HopperPrefill(const Problem& problem, int64_t decode_rows,
                     vendor::DeviceProperties properties, void* workspace);

Status AmperePrefill(const Problem& problem, int64_t decode_rows);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_
