// No include guard: the CPU backend reads this once per instruction set.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "ops/kernels/sampling/cpu/keys-inl.h"
#include "ops/kernels/sampling/cpu/selection-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Finds the top k of one row after another.
template <class Key>
class Ranking {
 public:
  struct Entry {
    Key key;
    int64_t index;
  };

  Ranking(int64_t width, int64_t k, Arena& arena)
      : k_(k),
        selection_(width, arena),
        entries_(arena.Take<Entry>(std::max(k, kShortRow))),
        spare_(arena.Take<Entry>(k)) {}

  // Returns k entries.
  const Entry* Top(const View1D& row, bool largest, bool sorted) {
    Key* const keys = selection_.Reset();
    const int64_t width = selection_.size();
    LoadKeys(row, width, keys);
    if (!largest) {
      Transform([](Vector<Key> x)
                    INFINI_OPS_INLINE_LAMBDA { return hn::Not(x); },
                width, Stores::kCached, keys, keys);
    }
    if (width <= kShortRow) {
      RankAll(keys, width);
    } else {
      Choose();
      if (sorted) k_ < kWorthRadixSort ? InsertionSort() : RadixSort();
    }
    return entries_;
  }

 private:
  static constexpr int64_t kShortRow = kLanes<Key>;
  static constexpr int64_t kWorthRadixSort = 16 * sizeof(Key);

  // A key's place is the number of those that go before it.
  void RankAll(const Key* keys, int64_t width) {
    const Tag<Key> tag;
    const Vector<Key> all = Load(keys, width);
    for (int64_t i = 0; i < width; ++i) {
      const Vector<Key> key = hn::Set(tag, keys[i]);
      const auto goes_before =
          hn::Or(hn::MaskedGt(hn::FirstN(tag, width), all, key),
                 hn::MaskedEq(hn::FirstN(tag, i), all, key));
      entries_[hn::CountTrue(tag, goes_before)] = {keys[i], i};
    }
  }

  // Leaves the entries in the order of their indexes, which both sorts keep
  // among ties.
  void Choose() {
    const Key kth = selection_.KeepTop(k_);
    const Key* const keys = selection_.values();
    int64_t ties = std::count(keys, keys + selection_.size(), kth) -
                   (selection_.size() - k_);
    for (int64_t i = 0, count = 0; count < k_; ++i) {
      if (keys[i] > kth || ties-- > 0)
        entries_[count++] = {keys[i], selection_.IndexOf(i)};
    }
  }

  void InsertionSort() {
    for (int64_t i = 1; i < k_; ++i) {
      const Entry entry = entries_[i];
      int64_t at = i;
      for (; at > 0 && entries_[at - 1].key < entry.key; --at)
        entries_[at] = entries_[at - 1];
      entries_[at] = entry;
    }
  }

  void RadixSort() {
    for (size_t shift = 0; shift < 8 * sizeof(Key); shift += 8) {
      const auto digit = [=](const Entry& entry) -> uint8_t {
        return (entry.key ^ hwy::LimitsMax<Key>()) >> shift;
      };
      int64_t starts[256] = {};
      for (int64_t i = 0; i < k_; ++i) ++starts[digit(entries_[i])];
      int64_t total = 0;
      for (int64_t& start : starts) total += std::exchange(start, total);
      for (int64_t i = 0; i < k_; ++i)
        spare_[starts[digit(entries_[i])]++] = entries_[i];
      std::swap(entries_, spare_);
    }
  }

  int64_t k_;
  Selection<Key> selection_;
  Entry* entries_;
  Entry* spare_;
};

INFINI_OPS_END_KERNEL
