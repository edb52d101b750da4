// The inner kernel of large products. One operand is a panel, packed so that a
// vector holds one word of many lines. The other is read a word at a time,
// where it lies, so that a layer's weights never need packing.

#if defined(INFINI_OPS_PLATFORMS_CPU_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_PANEL_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_PANEL_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_PANEL_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "platforms/cpu/amx.h"
#include "platforms/cpu/cache.h"
#include "platforms/cpu/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

inline constexpr int64_t kTileRows = 6;

// How many rows MultiplyPanel is best given at a time.
template <class Dot>
int64_t RowsAtOnce() {
  return UsesAmx<Dot>() ? kAmxRows : kTileRows;
}

// The most lines in a panel.
template <class Sum>
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes<Sum>;

// A matrix of words, with strides in bytes.
struct Words {
  Words From(int64_t row) const { return {data + row * stride, stride, step}; }

  const char* data;
  int64_t stride;  // From a row to the next.
  int64_t step;    // From a word to the next.
};

// `depth` times `width` words. The width is in whole vectors.
template <class Sum>
struct Panel {
  Sum* data;
  int64_t depth;
  int64_t width;
};

enum class Sums : bool { kSet, kAdd };

template <class Dot, int kVectors, class Sum = typename Dot::Sum>
HWY_NOINLINE void MultiplyTile(Words words, int64_t row_count, const Sum* panel,
                               int64_t depth, Sums mode, Sum* sums) {
  using V = typename Dot::V;
  constexpr int64_t kWidth = kVectors * kLanes<Sum>;
  const Tag<Sum> tag;
  const char* rows[kTileRows];
  V tile[kTileRows][kVectors];
  HWY_UNROLL(6)
  for (int64_t i = 0; i < kTileRows; ++i) {
    rows[i] = words.From(std::min(i, row_count - 1)).data;
    HWY_UNROLL(4)
    for (int j = 0; j < kVectors; ++j) {
      tile[i][j] = hn::Zero(tag);
      __builtin_prefetch(sums + i * kWidth + j * kLanes<Sum>, 1);
    }
  }
  constexpr int64_t kWordsPerLine = kCacheLine / sizeof(Sum);
  for (int64_t offset = 0; depth > 0; depth -= kWordsPerLine) {
    HWY_UNROLL(6)
    for (const char* row : rows)
      __builtin_prefetch(row + kTileRows * words.stride + offset, 0, 2);
    const Sum* const end = panel + std::min(depth, kWordsPerLine) * kWidth;
    for (; panel != end; panel += kWidth, offset += words.step) {
      V lines[kVectors];
      HWY_UNROLL(4)
      for (int j = 0; j < kVectors; ++j)
        lines[j] = hn::Load(tag, panel + j * kLanes<Sum>);
      HWY_UNROLL(6)
      for (int i = 0; i < kTileRows; ++i) {
        Sum word;
        std::memcpy(&word, rows[i] + offset, sizeof(word));
        HWY_UNROLL(4)
        for (int j = 0; j < kVectors; ++j)
          tile[i][j] = Dot::MulAdd(hn::Set(tag, word), lines[j], tile[i][j]);
      }
    }
  }
  HWY_UNROLL(24)
  for (int i = 0; i < kTileRows * kVectors; ++i) {
    V sum = tile[i / kVectors][i % kVectors];
    if (mode == Sums::kAdd) sum += hn::Load(tag, sums + i * kLanes<Sum>);
    hn::Store(sum, tag, sums + i * kLanes<Sum>);
  }
}

// As in MultiplyTile, a step's products are summed apart and then added, so
// that a large total rounds only once a step.
template <class Sum>
void MultiplyPanelOnAmx(Words words, int64_t row_count, Panel<Sum> panel,
                        Sums mode, Sum* sums) {
  const Tag<Sum> tag;
  HWY_ALIGN Sum apart[kAmxRows * kPanelWidth<Sum>];
  for (int64_t top = 0; top < row_count; top += kAmxRows) {
    const int64_t rows = std::min(kAmxRows, row_count - top);
    Sum* const to = sums + top * panel.width;
    MultiplyOnAmx({words.From(top).data, words.stride, rows, panel.data,
                   panel.depth, panel.width, mode == Sums::kAdd ? apart : to});
    if (mode == Sums::kSet) continue;
    for (int64_t i = 0; i < rows * panel.width; i += kLanes<Sum>)
      hn::Store(hn::Load(tag, apart + i) + hn::Load(tag, to + i), tag, to + i);
  }
}

// Multiplies `row_count` rows of `words`, as MulAdd's `a`, by the panel. The
// sums are laid out as a panel too, with room for a multiple of kTileRows rows.
template <class Dot, class Sum = typename Dot::Sum>
HWY_INLINE void MultiplyPanel(Words words, int64_t row_count, Panel<Sum> panel,
                              Sums mode, Sum* sums) {
  if constexpr (kSuitsAmx<Dot>) {
    if (HasAmx() && words.step == sizeof(Sum))
      return MultiplyPanelOnAmx(words, row_count, panel, mode, sums);
  }
  VisitCount<kTileVectors>(panel.width / kLanes<Sum>, [&](auto count) HWY_ATTR {
    for (int64_t i = 0; i < row_count; i += kTileRows) {
      MultiplyTile<typename Dot::OnWords, count()>(
          words.From(i), row_count - i, panel.data, panel.depth, mode,
          sums + i * panel.width);
    }
  });
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_PANEL_INL_H_
