// How a row is cut into packs for its team.
//
// A pack is usually neighbouring columns, which one access moves. Where the
// addresses do not allow that, packs are spread: each has every `step`th column
// of a run that `step` lanes share, so the lanes' accesses still lie together.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROW_CUT_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROW_CUT_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// A narrow row has a team within a warp, with this many elements for each lane.
inline constexpr int kNarrowElements = 16;
inline constexpr int kMostNarrow = kNarrowElements * vendor::kWarpWidth;

// The steps of spread packs. They are constants, since arithmetic bounds such
// rows. A team has a multiple of its step.
inline constexpr int kNarrowStep = 8;
inline constexpr int kWideStep = vendor::kWarpWidth;

inline int64_t NarrowTeamFor(int64_t width) {
  return std::max<int64_t>(DivideUp(width, kNarrowElements), kNarrowStep);
}

// The columns of one pack. `step` is a power of two.
template <int kSize, class Index = int>
struct Columns {
  static INFINI_OPS_INLINE Columns Of(Index pack, int step) {
    const Index lane = pack & (step - 1);
    return {(pack - lane) * kSize + lane, step};
  }

  // Goes on past 0 and `kSize`.
  INFINI_OPS_INLINE Index CountBefore(Index end) const {
    return (end - first + step - 1) >> (__ffs(step) - 1);
  }

  INFINI_OPS_INLINE View1D In(View1D row) const {
    return {row.From(first).data, row.stride * step, row.dtype};
  }

  Index first;
  int step;
};

// A row that is an aligned array of whole packs.
template <int kSize>
class WholeCut {
 public:
  static constexpr bool kIsSpread = false;

  INFINI_OPS_INLINE explicit WholeCut(int width) : packs_(width / kSize) {}

  INFINI_OPS_INLINE int width() const { return packs_ * kSize; }
  INFINI_OPS_INLINE bool Has(uint32_t pack) const { return pack < packs_; }
  INFINI_OPS_INLINE int CountIn(uint32_t) const { return kSize; }
  INFINI_OPS_INLINE int CountBefore(int end, int pack) const {
    return end - pack * kSize;
  }

  template <class T>
  INFINI_OPS_INLINE Pack<T, kSize> Load(View1D row, uint32_t pack) const {
    return Pack<T, kSize>::Load(row.data + pack * sizeof(Pack<T, kSize>));
  }

  template <class T>
  INFINI_OPS_INLINE void Store(const Pack<T, kSize>& elements, View1D row,
                               uint32_t pack) const {
    elements.Store(row.data + pack * sizeof(elements));
  }

 private:
  uint32_t packs_;
};

// A row of any width and stride. A pack that it does not have loads as zeros.
template <int kSize, int kStep>
class SpreadCut {
 public:
  static constexpr bool kIsSpread = true;

  INFINI_OPS_INLINE explicit SpreadCut(int width) : width_(width) {}

  INFINI_OPS_INLINE int width() const { return width_; }
  INFINI_OPS_INLINE bool Has(uint32_t pack) const { return CountIn(pack) > 0; }
  INFINI_OPS_INLINE int CountIn(uint32_t pack) const {
    return CountBefore(width_, pack);
  }
  INFINI_OPS_INLINE int CountBefore(int end, int pack) const {
    return At(pack).CountBefore(std::min(end, width_));
  }

  template <class T>
  INFINI_OPS_INLINE Pack<T, kSize> Load(View1D row, uint32_t pack) const {
    return LoadEach<T, kSize>(At(pack).In(row), CountIn(pack));
  }

  template <class T>
  INFINI_OPS_INLINE void Store(const Pack<T, kSize>& elements, View1D row,
                               uint32_t pack) const {
    StoreEach(elements, At(pack).In(row), CountIn(pack));
  }

 private:
  static INFINI_OPS_INLINE Columns<kSize> At(int pack) {
    return Columns<kSize>::Of(pack, kStep);
  }

  int width_;
};

// With a step of 1, packs are whole.
template <int kSize, int kStep>
using RowCut =
    std::conditional_t<kStep == 1, WholeCut<kSize>, SpreadCut<kSize, kStep>>;

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_CUT_CUH_
