// `q`, `k` and `v` as TMA sees them. Where there is no map, the kernel gathers
// the rows by itself. An outer dimension that is broadcast has only index 0.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_

#include <cstdint>
#include <numeric>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

// A box is a tile's rows. Those past its last are computed and never stored.
struct QueryMap {
  vendor::TensorMap tensor;
  bool exists;
  int last_sequence;
};

// A box never crosses the end of a page.
struct KeyMap {
  vendor::TensorMap tensor;
  int box_keys;  // 0 if there is no map.
  int last_head;
  int last_page;
};

inline bool HasRisingRows(const Strided& array) {
  return array.position_stride > 0 && array.head_stride >= 0 &&
         array.outer_stride >= 0;
}

// TMA takes no stride of 0, even for one element.
inline Strided WithNonzeroStrides(Strided array) {
  if (!array.head_stride) array.head_stride = array.position_stride;
  if (!array.outer_stride) array.outer_stride = array.position_stride;
  return array;
}

inline QueryMap MapQueries(const Problem& problem) {
  const int64_t sequences = problem.q.outer_stride ? problem.batch : 1;
  const bool has_boxes = kHopperRows % problem.group == 0 &&
                         (problem.q.head_stride || problem.heads == 1);
  if (!has_boxes || !HasRisingRows(problem.q) || sequences > kMaxLength)
    return {};
  const Strided q = WithNonzeroStrides(problem.q);
  const auto tensor = vendor::MapTensor(
      problem.device, q.data,
      {problem.head_size, problem.heads, problem.query_capacity, sequences},
      {q.head_stride, q.position_stride, q.outer_stride}, problem.group,
      kHopperRows / problem.group);
  if (!tensor) return {};
  return {*tensor, true, static_cast<int>(sequences - 1)};
}

inline KeyMap MapKeys(const Problem& problem, const Strided& array,
                      int64_t size, int step_keys) {
  const bool paged = static_cast<bool>(problem.page_table);
  const int64_t positions = paged ? problem.page_size : problem.key_capacity;
  const int64_t pages = paged ? problem.pages : problem.rows;
  const int box_keys = paged ? std::gcd(positions, step_keys) : step_keys;
  // The swizzle repeats every 8 rows.
  const bool has_boxes = box_keys >= 8 && positions >= box_keys;
  if (!has_boxes || !HasRisingRows(array) || pages == 0 || pages > kMaxLength)
    return {};

  const int own_heads = array.head_stride ? problem.kv_heads : 1;
  const int own_pages = array.outer_stride ? pages : 1;
  const Strided keys = WithNonzeroStrides(array);
  const auto tensor = vendor::MapTensor(
      problem.device, keys.data, {size, positions, own_heads, own_pages},
      {keys.position_stride, keys.head_stride, keys.outer_stride}, box_keys, 1);
  if (!tensor) return {};
  return {*tensor, box_keys, own_heads - 1, own_pages - 1};
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_MAPS_CUH_
