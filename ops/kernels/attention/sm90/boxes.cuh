// How TMA's boxes fill a slot of shared memory.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_BOXES_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_BOXES_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "ops/kernels/attention/sm80/task.cuh"
#include "ops/kernels/attention/sm90/tma_maps.cuh"
#include "platforms/nvidia/float8.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

// Rows of float8 land in a slot's last panels, from this column on.
constexpr int FirstFloat8Column(int columns) {
  return columns - RoundUp(columns / 2, kPanelColumns);
}

// A warp loads a slot's columns from `first_column` on. Each lane whose `row`
// is in the slot gives the other three indexes of a box.
template <int kRows, int kColumns>
INFINI_OPS_INLINE void LoadBoxes(SharedRows<kRows, kColumns>& to,
                                 int first_column, const RowMap& map, int row,
                                 int3 corner, vendor::Barrier& barrier) {
  if (Lane() == 0)
    barrier.ArriveAndExpect(2 * kRows * (kColumns - first_column));
  __syncwarp();
  if (row < kRows) {
#pragma unroll
    for (int column = 0; column < kColumns; column += kPanelColumns) {
      if (column < first_column) continue;
      vendor::TmaLoad(to.address() + to.Offset(row, column), map.tensor,
                      column - first_column, corner.x, corner.y, corner.z,
                      barrier);
    }
  }
  __syncwarp();
}

template <class T, bool kE4M3, int kRows, int kColumns>
INFINI_OPS_INLINE void WidenRowAs(SharedRows<kRows, kColumns>& rows, int row) {
  constexpr int kPacks = kColumns / 16, kPanelPacks = kPanelColumns / 8;
  const auto pack = [&](int column) { return rows.PackAt(0, column, row, 0); };
  // A panel is read before any of it is overwritten.
#pragma unroll
  for (int first = 0; first < kPacks; first += kPanelPacks) {
    uint4 codes[kPanelPacks];
#pragma unroll
    for (int i = first; i < std::min(first + kPanelPacks, +kPacks); ++i)
      codes[i - first] = *pack(FirstFloat8Column(kColumns) + 8 * i);
#pragma unroll
    for (int i = first; i < std::min(first + kPanelPacks, +kPacks); ++i) {
      const auto store = [&](int column, uint32_t low, uint32_t high) {
        const uint2 left = vendor::WidenFloat8<T, kE4M3>(low),
                    right = vendor::WidenFloat8<T, kE4M3>(high);
        *pack(column) = {left.x, left.y, right.x, right.y};
      };
      store(16 * i, codes[i - first].x, codes[i - first].y);
      store(16 * i + 8, codes[i - first].z, codes[i - first].w);
    }
  }
}

// One lane makes a row of float8 `T`, in place.
template <class T, int kRows, int kColumns>
INFINI_OPS_INLINE void WidenRow(SharedRows<kRows, kColumns>& rows, int row,
                                Format format) {
  format == Format::kE4M3 ? WidenRowAs<T, true>(rows, row)
                          : WidenRowAs<T, false>(rows, row);
}

// A step's keys in boxes, of which each lane finds one.
template <int kKeys>
class KeyBoxes {
 public:
  INFINI_OPS_INLINE KeyBoxes(const Problem& problem, const Task& task,
                             int box_rows, int first_key)
      : problem_(problem),
        task_(task),
        box_rows_(box_rows),
        first_key_(first_key) {}

  INFINI_OPS_INLINE Lookup LookUp() const {
    const int key = first_key_ + Row();
    return problem_.LookUp(
        task_, key,
        Row() < kKeys &&
            max(key, task_.keys.begin) < min(key + box_rows_, task_.keys.end));
  }

  // Waits for an empty slot. Page -1 is outside the tensor, and gives zeros.
  template <class Rows, class AnyPipeline>
  INFINI_OPS_INLINE void Load(const RowMap& map, Lookup lookup, Rows* slots,
                              int first_column, AnyPipeline& pipeline,
                              unsigned step, vendor::Barrier& barrier) const {
    const Place place = problem_.PlaceOf(task_, lookup);
    const int3 corner{place.position, min(task_.kv_head, map.last_head),
                      min(place.page, map.last_outer)};
    LoadBoxes(slots[pipeline.AwaitEmpty(step)], first_column, map, Row(),
              corner, barrier);
  }

  // A box may bring keys that are not in use, which may be NaN. The softmax
  // hides their scores, but their values must be cleared. Returns a bit for
  // each 32nd row from the lane's.
  INFINI_OPS_INLINE unsigned UnusedRows() const {
    const auto in_use =
        problem_.Visible(task_.sequence, 0, task_.sequence.queries);
    // TMA gives zeros past the tensor's end, and past the tile's last box.
    const bool ends_tensor =
        task_.sequence.first_key + in_use.end == problem_.key_capacity;
    const int box_end =
        problem_.table
            ? task_.keys.end + ((first_key_ - task_.keys.end) & (box_rows_ - 1))
            : first_key_ + kKeys;
    const int end = ends_tensor ? min(box_end, in_use.end) : box_end;
    const bool is_masked = task_.MayMaskOut(problem_, first_key_, kKeys);
    if (!is_masked && in_use.begin <= first_key_ &&
        min(first_key_ + kKeys, end) <= in_use.end)
      return 0;
    unsigned unused = 0;
#pragma unroll 1
    for (int row = Lane(); row < min(kKeys, end - first_key_);
         row += vendor::kWarpWidth) {
      const int key = first_key_ + row;
      if (key < in_use.begin || key >= in_use.end ||
          (is_masked && problem_.IsMaskedOut(task_, key)))
        unused |= 1u << row / vendor::kWarpWidth;
    }
    return unused;
  }

 private:
  INFINI_OPS_INLINE int Row() const { return Lane() * box_rows_; }

  const Problem& problem_;
  const Task& task_;
  const int box_rows_;
  const int first_key_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_BOXES_CUH_
