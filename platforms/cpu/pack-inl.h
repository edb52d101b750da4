// From a matrix in any layout to words and panels.

#if defined(INFINI_OPS_PLATFORMS_CPU_PACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_PACK_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_PACK_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_PACK_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "platforms/cpu/panel-inl.h"
#include "platforms/cpu/tasks.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// `count` lines of `length` elements. Dot products run along the lines.
struct Lines {
  View1D operator[](int64_t line) const {
    return {first.data + line * stride, first.stride, first.dtype};
  }
  Lines Part(int64_t line, int64_t most_lines, int64_t element,
             int64_t most_elements) const {
    return {(*this)[line].From(element), stride,
            std::min(most_lines, count - line),
            std::min(most_elements, length - element)};
  }

  bool are_side_by_side() const { return stride == SizeOf(first.dtype); }

  View1D first;
  int64_t stride;  // In bytes.
  int64_t count;
  int64_t length;
};

// Sets `to[j][i]` to word j of row i, for `rows` rows of `columns` contiguous
// words. The rows of `to` are filled up to whole vectors with zeros.
template <class Sum>
HWY_NOINLINE void Transpose(Words from, int64_t rows, int64_t columns, Sum* to,
                            int64_t to_stride) {
  constexpr int64_t kSide = kLanes<Sum>;
  const Tag<Sum> tag;
  for (int64_t top = 0; top < rows; top += kSide) {
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t width = std::min(kSide, columns - left);
      std::array<Vector<Sum>, kSide> square;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) {
        const auto* row = reinterpret_cast<const Sum*>(from.From(top + i).data);
        square[i] = top + i < rows ? Load(row + left, width) : hn::Zero(tag);
      }
      // Each perfect shuffle trades one bit of the row's index for the lane's.
      HWY_UNROLL(4)
      for (int64_t bit = 1; bit < kSide; bit *= 2) {
        const auto before = square;
        HWY_UNROLL(8)
        for (int64_t i = 0; i < kSide / 2; ++i) {
          const auto low = before[i], high = before[i + kSide / 2];
          square[2 * i] = hn::InterleaveWholeLower(tag, low, high);
          square[2 * i + 1] = hn::InterleaveWholeUpper(tag, low, high);
        }
      }
      HWY_UNROLL(16)
      for (int64_t j = 0; j < kSide; ++j) {
        if (j < width)
          hn::Store(square[j], tag, to + (left + j) * to_stride + top);
      }
    }
  }
}

template <class Dot>
constexpr int64_t WordsIn(int64_t elements) {
  return DivideUp(elements, Dot::kPerWord);
}

// Whether `length` elements of `line` are contiguous words as they lie.
template <class Dot>
bool IsWords(const View1D& line, int64_t length) {
  return line.IsArrayOf(Dot::kInWord) && length % Dot::kPerWord == 0;
}

// Returns `words` as room for `length` elements, with zeros after those.
template <class Dot, class Sum = typename Dot::Sum>
HWY_INLINE View1D RoomIn(Sum* words, int64_t length) {
  if (length % Dot::kPerWord) words[length / Dot::kPerWord] = 0;
  return {reinterpret_cast<char*>(words), SizeOf(Dot::kInWord), Dot::kInWord};
}

// Writes `length` elements of `line` as contiguous words.
template <class Dot, class Sum = typename Dot::Sum>
HWY_INLINE void StageLine(View1D line, int64_t length, Sum* words) {
  Convert(line, RoomIn<Dot>(words, length), length);
}

// Returns the lines as contiguous words: where they lie, or in `buffer`.
template <class Dot, class Sum = typename Dot::Sum>
Words AsWords(const Lines& lines, Sum* buffer) {
  if (IsWords<Dot>(lines.first, lines.length))
    return {lines.first.data, lines.stride, sizeof(Sum)};
  const int64_t depth = WordsIn<Dot>(lines.length);
  for (int64_t i = 0; i < lines.count; ++i)
    StageLine<Dot>(lines[i], lines.length, buffer + i * depth);
  return {reinterpret_cast<char*>(buffer), depth * int64_t{sizeof(Sum)},
          sizeof(Sum)};
}

template <class Dot, class T = typename Dot::T, class Sum = typename Dot::Sum>
HWY_NOINLINE void PackSideBySide(const Lines& lines, Panel<Sum> panel) {
  const Tag<Sum> tag;
  const auto elements = [&](int64_t index) {
    return reinterpret_cast<const T*>(lines.first.From(index).data);
  };
  for (int64_t word = 0; word < panel.depth; ++word) {
    constexpr int64_t kAhead = 16;
    for (int64_t i = 0; i < Dot::kPerWord; ++i) {
      PrefetchRun(lines.first.From(Dot::kPerWord * word + kAhead + i).data,
                  lines.count * sizeof(T) + kCacheLine - 1);
    }
    for (int64_t i = 0; i < lines.count; i += kLanes<Sum>) {
      const size_t count = std::min<size_t>(kLanes<Sum>, lines.count - i);
      Vector<Sum> words = Load(elements(Dot::kPerWord * word) + i, count);
      if constexpr (Dot::kPerWord == 2) {
        const Tag<uint32_t> bits;
        words = hn::BitCast(tag, hn::ShiftRight<16>(hn::BitCast(bits, words)));
        if (2 * word + 1 < lines.length)
          words |= Load(elements(2 * word + 1) + i, count);
      }
      hn::Store(words, tag, panel.data + word * panel.width + i);
    }
  }
}

// Packs the lines as a panel at `to`. `buffer` has room for as many lines of
// words as a vector has lanes.
template <class Dot, class Sum = typename Dot::Sum>
Panel<Sum> Pack(const Lines& lines, Sum* to, Sum* buffer) {
  const Panel<Sum> panel{to, WordsIn<Dot>(lines.length),
                         RoundUp(lines.count, kLanes<Sum>)};
  if (lines.are_side_by_side()) {
    PackSideBySide<Dot>(lines, panel);
    return panel;
  }
  for (int64_t i = 0; i < lines.count; i += kLanes<Sum>) {
    const Lines some = lines.Part(i, kLanes<Sum>, 0, lines.length);
    Transpose(AsWords<Dot>(some, buffer), some.count, panel.depth, to + i,
              panel.width);
  }
  return panel;
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_PACK_INL_H_
