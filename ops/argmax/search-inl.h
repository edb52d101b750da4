// The two ways to find first maxima: along one row, and across many at once.

// No include guard: the CPU backend reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/sampling/cpu/keys-inl.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

// The first maximum of the elements so far.
struct Best {
  void Merge(const Best& other) {
    if (other.key > key || (other.key == key && other.index < index))
      *this = other;
  }

  int64_t key = INT64_MIN;
  int64_t index = INT64_MAX;
};

// Looks at `count` elements, of which the first has the index `first`.
template <class Key>
void SearchRun(const View1D& run, int64_t first, int64_t count, Best& best) {
  constexpr int64_t kStep = kLanes<Key>;
  const Tag<Key> tag;
  HWY_ALIGN Key keys[kBlock];
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t length = std::min(kBlock, count - start);
    LoadKeys(run.From(start), length, keys);
    Vector<Key> largest = hn::Set(tag, hwy::LimitsMin<Key>());
    ForEachVector<kStep>(
        length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          largest = hn::MaskedMaxOr(largest, hn::FirstN(tag, lanes), largest,
                                    Load(keys + i, lanes));
        });
    const Key key = hn::ReduceMax(tag, largest);
    if (key <= best.key && best.index < first + start) continue;
    for (int64_t i = 0;; i += kStep) {
      const intptr_t lane =
          hn::FindFirstTrue(tag, Load(keys + i, std::min(kStep, length - i)) ==
                                     hn::Set(tag, key));
      if (lane < 0) continue;
      best = {key, first + start + i + lane};
      break;
    }
  }
}

// Searches up to a block of rows, one in each lane. `column` has the first
// element of each, and the next ones are `stride` bytes further.
template <class Key>
void SearchInLanes(View1D column, int64_t stride, int64_t width, int64_t rows,
                   const View1D& out) {
  constexpr int64_t kStep = kLanes<Key>;
  HWY_ALIGN Key keys[kBlock], largest[kBlock], indexes[kBlock];
  LoadKeys(column, rows, largest);
  std::fill_n(indexes, rows, 0);
  for (Key index = 1; index < width; ++index) {
    column.data += stride;
    LoadKeys(column, rows, keys);
    ForEachVector<kStep>(
        rows, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const Vector<Key> key = Load(keys + i, lanes);
          const Vector<Key> best = Load(largest + i, lanes);
          Store(Maximum(key, best), largest + i, lanes);
          Store(Select(key > best, hn::Set(Tag<Key>(), index),
                       Load(indexes + i, lanes)),
                indexes + i, lanes);
        });
  }
  for (int64_t i = 0; i < rows; ++i) SetIndex(out, i, indexes[i]);
}

INFINI_OPS_END_KERNEL
