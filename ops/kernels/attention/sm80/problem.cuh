// Attention as the tensor-core kernels take it.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/fit.cuh"
#include "ops/kernels/attention/gpu/schedule.cuh"
#include "ops/kernels/attention/gpu/tile.cuh"
#include "ops/kernels/attention/sm80/mask_summary.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/workspace.h"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {

enum class Format { kHalf, kE4M3, kE5M2, kScaledLatent };

// The heads of `q`, `k` or `v` in memory.
struct RowFormat {
  RowFormat(DataType dtype, int size, bool is_scaled_latent = false)
      : format(is_scaled_latent                 ? Format::kScaledLatent
               : dtype == DataType::kFloat8E4M3 ? Format::kE4M3
               : dtype == DataType::kFloat8E5M2 ? Format::kE5M2
                                                : Format::kHalf),
        size(size) {}

  Format format;
  int size;
};

struct Lookup {
  IndexArray::Loaded entry;
  int offset;  // Among the entry's keys. Negative if the key is not wanted.
};

// A KeyPlace in 32 bits.
struct Place {
  int page;
  int position;
};

struct Problem : Attention {
  struct Row {
    int query;
    int head;
  };

  explicit Problem(const Attention& attention)
      : Attention(attention),
        q_rows(q_dtype, head_size),
        k_rows(kv_dtype, head_size, are_scaled_latents),
        v_rows(kv_dtype, value_size),
        summary(attention),
        group(heads / kv_heads),
        by_group(group),
        table(slots ? slots : page_table),
        by_entry_keys(slots        ? 1
                      : page_table ? PageKeys()
                                   : 2 * kMaxLength),
        table_row_bytes(DivideUp(key_capacity, slots ? 1 : PageKeys()) *
                        table.column_stride),
        by_page_entries(slots ? PageKeys() : 1),
        entries(slots        ? pages * page_size
                : page_table ? pages
                             : rows),
        log2_scale(scale * kLog2E),
        log2_softcap(softcap * kLog2E),
        is_plain(softcap == 0 && !slopes && !mask) {
    for (int64_t* count : {&window_left, &window_right, &mask_width})
      *count = std::min<int64_t>(*count, 2 * kMaxLength);
  }

  int PageKeys() const { return std::clamp<int64_t>(page_size, 1, kMaxLength); }

  INFINI_OPS_INLINE Row RowOf(const Tile& tile, int row) const {
    uint32_t query = tile.first_row + row;
    const int member = by_group.Divide(query);
    return {static_cast<int>(query), tile.kv_head * group + member};
  }

  // A row's address in `q`, `out` or `lse`. Null for one past the tile's last.
  INFINI_OPS_INLINE char* RowIn(const Strided& array, const Tile& tile,
                                int row) const {
    const auto [query, head] = RowOf(tile, row);
    return row < tile.rows ? tile.RowIn(array, query, head) : nullptr;
  }

  // Those of the tile's that the window and the causal mask leave to a row. One
  // past the tile's last repeats that, so it needs no masking of its own.
  INFINI_OPS_INLINE BasicKeyRange<int> KeysOf(const Tile& tile, int row) const {
    const int diagonal =
        Diagonal(tile.sequence, RowOf(tile, min(row, tile.rows - 1)).query);
    return {max(diagonal - static_cast<int>(window_left), tile.keys.begin),
            min(diagonal + static_cast<int>(window_right) + 1, tile.keys.end)};
  }

  INFINI_OPS_INLINE bool IsMaskedOut(const Tile& tile, int key) const {
    constexpr int kBits = MaskSummary::kWordKeys;
    return summary &&
           !(summary.At(tile, group, key / kBits).seen >> key % kBits & 1);
  }

  // One warp of each block calls it first. The starts of the table's rows then
  // reach the L2 cache while the scheduler waits for the lengths.
  INFINI_OPS_INLINE void PrefetchTableStarts() const {
    const uint32_t line = blockIdx.x * vendor::kWarpWidth + Lane();
    const uint32_t count = batch, start = line / count * 128;
    if (start < table_row_bytes)
      vendor::PrefetchLine(table.data + line % count * table.row_stride +
                           start);
  }

  // Locate in two steps, so that other work can hide the load between them. A
  // key that is not wanted has no page.
  INFINI_OPS_INLINE Lookup LookUp(const Tile& tile, int key,
                                  bool is_wanted) const {
    uint32_t column = tile.sequence.first_key + key;
    const int offset = by_entry_keys.Divide(column);
    return {table.Load(tile.sequence.row, column, is_wanted),
            is_wanted ? offset : -1};
  }

  // It wants the keys that the tile sees.
  INFINI_OPS_INLINE Lookup LookUp(const Tile& tile, int key) const {
    return LookUp(tile, key,
                  tile.keys.begin <= key && key < tile.keys.end &&
                      !IsMaskedOut(tile, key));
  }

  INFINI_OPS_INLINE Place PlaceOf(const Tile& tile, Lookup lookup) const {
    uint32_t page = table ? lookup.entry.low : tile.sequence.row;
    const bool exists =
        lookup.offset >= 0 && lookup.entry.high == 0 && page < entries;
    const int offset = by_page_entries.Divide(page);
    return {exists ? static_cast<int>(page) : -1, lookup.offset + offset};
  }

  RowFormat q_rows, k_rows, v_rows;
  MaskSummary summary;
  int group;
  Divisor by_group;
  // An entry is a page, or a slot, or without a table a row of the cache.
  IndexArray table;
  Divisor by_entry_keys;
  int64_t table_row_bytes;
  Divisor by_page_entries;
  uint32_t entries;

  // The kernels keep scores multiplied by log2(e), and raise 2 to them.
  float log2_scale;
  float log2_softcap;
  bool is_plain;  // It has no softcap, ALiBi or mask.
};

// A key's address in `k` or `v`. Null if it has no page.
INFINI_OPS_INLINE const char* KeyIn(const Strided& array, const Tile& tile,
                                    Place place) {
  const char* const row = array.At(static_cast<uint32_t>(place.page),
                                   static_cast<uint32_t>(place.position),
                                   static_cast<uint32_t>(tile.kv_head));
  return place.page < 0 ? nullptr : row;
}

// The sizes that heads are padded to, and the type that they are multiplied in.
template <class Half, int kHeadSize, int kValueSize = kHeadSize>
struct HeadTraits {
  using T = Half;
  static constexpr int kHead = kHeadSize;
  static constexpr int kValue = kValueSize;
  // A thread has registers for the sums of 256 columns, so two warps share a
  // row of wider values.
  static constexpr bool kIsWide = kValue > 256;
  static constexpr int kWarpColumns = kIsWide ? kValue / 2 : kValue;
  // MLA. A key is read once, for both products.
  static constexpr bool kValuesAreKeys = kHead > 512;
};

// Returns `visit(traits)`, for the narrowest HeadTraits that hold the problem.
template <class Visit>
auto VisitHeads(const Attention& attention, Visit visit) {
  const int64_t size = std::max(attention.head_size, attention.value_size);
  const auto with = [&](auto element) {
    using T = decltype(element);
    if (size <= 64) return visit(HeadTraits<T, 64>());
    if (size <= 128) return visit(HeadTraits<T, 128>());
    if (size <= 192 && attention.value_size <= 128)
      return visit(HeadTraits<T, 192, 128>());
    if (size <= 256) return visit(HeadTraits<T, 256>());
    if (!attention.values_are_keys()) return visit(HeadTraits<T, 512>());
    return visit(HeadTraits<T, 576, 512>());
  };
  // float8 becomes float16 in a quarter of the instructions of bfloat16.
  const bool is_all_float8 = IsFloat8(attention.q_dtype) &&
                             IsFloat8(attention.kv_dtype) &&
                             !attention.are_scaled_latents;
  return attention.dtype == DataType::kFloat16 || is_all_float8
             ? with(vendor::Float16())
             : with(vendor::BFloat16());
}

// What a kernel needs of the handle.
inline size_t WorkspaceFor(const Attention& attention, const Workers& workers) {
  return Workspace::SizeFor(
      MaskSummary(attention).bytes(),
      Workspace::SizeFor(Schedule(attention, workers).bytes()));
}

// Calls `launch(problem, schedule)`, between the kernels that go with it.
template <class Launch>
Status RunScheduled(const Attention& attention, const Workers& workers,
                    Launch launch) {
  Problem problem(attention);
  Schedule schedule(attention, workers);
  const Workspace workspace(attention.device, problem.summary.bytes(),
                            Workspace::SizeFor(schedule.bytes()));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  INFINI_OPS_RETURN_IF_ERROR(
      problem.summary.Write(attention, workspace.data()));
  return schedule.Run(attention, [&] { return launch(problem, schedule); });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_PROBLEM_CUH_
