// `q`, `k` and `v` as TMA sees them. Where there is no map, the kernel gathers
// the rows by itself.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_

#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

// Its dimensions are columns, positions or heads, the other of those two, and
// sequences or pages. One that is broadcast has only index 0.
struct RowMap {
  INFINI_OPS_HOST_DEVICE explicit operator bool() const { return box_rows > 0; }

  vendor::TensorMap tensor;
  int box_rows;
  int last_head;
  int last_outer;
};

// A box of queries is a tile's rows. Those past its last are computed and never
// stored. A box of keys never crosses the end of a page.
struct RowMaps {
  RowMap queries, keys, values;
};

struct Axis {
  int64_t size;
  int64_t stride;
  int box;
};

inline RowMap MapRows(const Problem& problem, const Strided& array,
                      RowFormat rows, std::array<Axis, 3> axes) {
  if (rows.format == Format::kScaledLatent) return {};
  // Two of float8 pass for an element.
  const int columns = rows.format == Format::kHalf ? rows.size : rows.size / 2;
  for (Axis& axis : axes) {
    const bool is_broadcast = axis.stride == 0 && axis.size > 1;
    if (axis.stride < 0 || axis.size < 1 || axis.size > kMaxLength ||
        is_broadcast)
      return {};
    // TMA takes no stride of 0, even for one element.
    axis.stride = std::max<int64_t>(axis.stride, 16);
  }
  const auto tensor =
      vendor::MapTensor<4>(problem.device, array.data,
                           {columns, axes[0].size, axes[1].size, axes[2].size},
                           {axes[0].stride, axes[1].stride, axes[2].stride},
                           {kPanelColumns, axes[0].box, axes[1].box, 1});
  if (!tensor) return {};
  return {*tensor, axes[0].box * axes[1].box,
          static_cast<int>(axes[1].size - 1),
          static_cast<int>(axes[2].size - 1)};
}

// An axis that the kernel clamps its index to.
inline Axis OrBroadcast(int64_t size, int64_t stride) {
  return {stride ? size : std::min<int64_t>(size, 1), stride, 1};
}

inline RowMap MapQueries(const Problem& problem, int tile_rows) {
  const int heads = std::min(problem.group, tile_rows);
  if (std::max(problem.group, tile_rows) % heads != 0) return {};
  const Strided& q = problem.q;
  return MapRows(
      problem, q, problem.q_rows,
      {Axis{problem.heads, q.head_stride, heads},
       Axis{problem.query_capacity, q.position_stride, tile_rows / heads},
       OrBroadcast(problem.batch, q.outer_stride)});
}

// The keys in a box, of which steps start at a multiple.
inline int PagedBoxKeys(const Attention& attention, int step_keys) {
  const int64_t both = attention.page_size | step_keys;
  return attention.page_table ? both & -both : 1;
}

inline RowMap MapKeys(const Problem& problem, const Strided& array,
                      RowFormat rows, int step_keys) {
  const bool paged = static_cast<bool>(problem.page_table);
  const int box_keys = paged ? PagedBoxKeys(problem, step_keys) : step_keys;
  // The swizzle repeats every 8 rows.
  if (box_keys < 8 || problem.slots) return {};
  return MapRows(
      problem, array, rows,
      {Axis{paged ? problem.page_size : problem.key_capacity,
            array.position_stride, box_keys},
       OrBroadcast(problem.kv_heads, array.head_stride),
       OrBroadcast(paged ? problem.pages : problem.rows, array.outer_stride)});
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_
