// The best elements of a row, found by one block with no sort. It narrows them
// down step by step, and lists them in shared memory once they fit. Until then
// each step reads them again, from the groups whose maxima are still kept.
//
// All threads make every call. Which thread visits an entry varies from run to
// run, so results must not depend on it.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_SELECTION_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_SELECTION_CUH_

#include <climits>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/sampling/gpu/block.cuh"
#include "ops/kernels/sampling/gpu/radix_select.cuh"
#include "ops/kernels/sampling/gpu/rows.cuh"

namespace infini::ops::gpu::sampling {

// An element, or a border between elements. Of equal keys, the lower index
// comes first.
template <class Key>
struct alignas(2 * sizeof(Key)) Entry {
  static INFINI_OPS_INLINE Entry Before(Key key) { return {key, -1}; }
  static INFINI_OPS_INLINE Entry After(Key key) { return {key, INT_MAX}; }

  INFINI_OPS_INLINE bool Precedes(Entry other) const {
    return (key > other.key) | ((key == other.key) & (index < other.index));
  }

  Key key;
  int index;
};

enum class Ties { kStay, kGoToLowerIndex };

template <class Key>
class Selection {
 public:
  using Entry = sampling::Entry<Key>;

  // Starts with the whole row.
  INFINI_OPS_INLINE Selection(const Rows& rows, int row)
      : row_(rows[row]),
        width_(rows.width),
        order_(rows.order),
        maxima_(rows.MaximaOf<Key>(row)) {
    ForEachGroup([&](Entry group) {
      if (group.Precedes(own_best_)) own_best_ = group;
    });
    largest_ = LargestOfBlock(own_best_.key);
    start_ = Entry::Before(largest_);
  }

  INFINI_OPS_INLINE Key largest() const { return largest_; }
  INFINI_OPS_INLINE Key least() const { return last_.key; }  // A bound.
  INFINI_OPS_INLINE bool is_listed() const { return size_ <= kMaxEntries; }

  // These two need `is_listed()`.
  INFINI_OPS_INLINE int size() const { return size_; }
  INFINI_OPS_INLINE Entry* entries() const { return lists().entries; }

  INFINI_OPS_INLINE Entry At(int index) const {
    return {order_.At<Key>(row_, index), index};
  }

  INFINI_OPS_INLINE bool IsKept(Entry entry) const {
    return start_.Precedes(entry) & !last_.Precedes(entry);
  }

  // Returns the index of the row's first maximum.
  INFINI_OPS_INLINE int First() const {
    const int group = width_ - LargestOfBlock(own_best_.key == largest_
                                                  ? width_ - own_best_.index
                                                  : 0);
    const Entry entry = At(Lesser()(group + Lane() % kGroupSize, width_ - 1));
    return AcrossLanes<kGroupSize>(
        entry.key == largest_ ? entry.index : INT_MAX, Lesser());
  }

  template <class Visit>
  INFINI_OPS_INLINE void ForEach(Visit visit) const {
    if (!is_listed()) return Scan(visit);
#pragma unroll 1
    for (int i = threadIdx.x; i < size_; i += kThreads) visit(entries()[i]);
  }

  // Returns the sum of `weight(key)`.
  template <class Weigh>
  INFINI_OPS_INLINE uint64_t Mass(Weigh weight) const {
    uint64_t own = 0;
    ForEach([&](Entry entry) { own += weight(entry.key); });
    Histogram<uint64_t>::Assign([&](int i) { return i < kThreads ? own : 0; });
    return Histogram<uint64_t>::Total();
  }

  // Returns the largest key from which on the weights reach `limit`.
  template <class Weigh>
  INFINI_OPS_INLINE Cut<Key, uint64_t> Threshold(uint64_t limit,
                                                 Weigh weight) const {
    return RadixSelect<Key, uint64_t>(
        last_.key, start_.key, IdleBitsOf(row_.dtype), limit, 0,
        [&](auto offer) {
          ForEach([&](Entry entry) { offer(entry.key, weight(entry.key)); });
        });
  }

  // Returns the border after the best `k`, or after all if they are fewer.
  template <Ties kTies>
  INFINI_OPS_INLINE Entry Border(int k) const {
    return BorderOf<kTies>(k, k, [&](auto visit) { ForEach(visit); });
  }

  // Drops masked logits, or probabilities of 0, unless the row has no others.
  // It is the first step, and reads nothing.
  INFINI_OPS_INLINE void DropFloor() {
    if (largest_ > order_.floor()) last_ = Entry::After(order_.floor() + 1);
  }

  INFINI_OPS_INLINE void KeepUpTo(Entry last) { KeepBetween(start_, last); }

  // Drops `start`, all that precede it, and all that follow `last`.
  INFINI_OPS_INLINE void KeepBetween(Entry start, Entry last) {
    start_ = start;
    if (last.Precedes(last_)) last_ = last;
    if (is_listed()) return Compact();
    group_count_ = Fill(lists().groups, [&](auto append) {
      ForEachGroup([&](Entry group) {
        if (!last_.Precedes(group)) append(group.index);
      });
    });
    // Each group has an entry, unless the best ones were dropped.
    if (group_count_ <= kMaxGroups || !start_.Precedes({largest_, 0}))
      size_ = Fill(lists().entries, [&](auto append) { Scan(append); });
  }

  // Keeps the best `k` and usually few more, by the maxima alone: k elements
  // are no worse than the kth of those.
  template <Ties kTies>
  INFINI_OPS_INLINE void KeepAtLeast(int k) {
    if (is_listed()) return;
    // For a small k, the best group of each thread gives as good a bound.
    const bool is_small =
        k <= kThreads / 4 && 4 * k <= width_ / (kPackSize<Key> * kGroupSize);
    Entry last = BorderOf<kTies>(k, k + k / 8 + 8, [&](auto visit) {
      if (!is_small) return ForEachGroup(visit);
      if (own_best_.index < width_) visit(own_best_);
    });
    last.index |= kGroupSize - 1;
    KeepUpTo(last);
  }

  // Keeps the kth best, its ties and all above.
  INFINI_OPS_INLINE void KeepTop(int k) {
    KeepAtLeast<Ties::kStay>(k);
    if (size_ > k && last_.key < start_.key) KeepUpTo(Border<Ties::kStay>(k));
  }

 private:
  // With the histogram, these fill the 48 KiB that a kernel may declare.
  static constexpr int kMaxGroups = 2560;
  static constexpr int kMaxEntries = (28 << 10) / sizeof(Entry);
  static constexpr int kInFlight = 4;  // Loads of a thread.
  static constexpr int kQuad = 4;      // Elements of one.

  struct Lists {
    Entry entries[kMaxEntries];
    int groups[kMaxGroups];  // The first index of each.
  };

  static INFINI_OPS_INLINE Lists& lists() {
    __shared__ Lists lists;
    return lists;
  }

  // Visits each group's largest key, with the group's first index.
  template <class Visit>
  INFINI_OPS_INLINE void ForEachGroup(Visit visit) const {
    constexpr int kSize = kPackSize<Key>, kStep = kThreads * kSize;
    const int groups = (width_ + kGroupSize - 1) / kGroupSize;
#pragma unroll 1
    for (int first = threadIdx.x * kSize; first < groups;
         first += kInFlight * kStep) {
      Pack<Key> packs[kInFlight];
#pragma unroll
      for (int i = 0, group = first; i < kInFlight; ++i, group += kStep)
        if (group < groups) packs[i] = Pack<Key>::Load(maxima_ + group);
#pragma unroll
      for (int i = 0; i < kInFlight * kSize; ++i) {
        const int group = first + i / kSize * kStep + i % kSize;
        if (group < groups)
          visit(Entry{packs[i / kSize][i % kSize], group * kGroupSize});
      }
    }
  }

  // Visits the kept entries of the listed groups, or else of the whole row.
  template <class Visit>
  INFINI_OPS_INLINE void Scan(Visit visit) const {
    constexpr int kQuads = kGroupSize / kQuad;
    const bool has_groups = group_count_ <= kMaxGroups;
    const uint32_t quads =
        has_groups ? group_count_ * kQuads : (width_ + kQuad - 1) / kQuad;
    const auto start_of = [&](uint32_t quad) -> int {
      if (!has_groups) return quad * kQuad;
      return lists().groups[quad / kQuads] + quad % kQuads * kQuad;
    };
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < quads;
         first += kInFlight * kThreads) {
      int starts[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const uint32_t quad = first + i * kThreads;
        starts[i] = quad < quads ? start_of(quad) : width_;
      }
#pragma unroll 1
      for (uint32_t bits = MayBeKept(starts); bits != 0; bits &= bits - 1) {
        const uint32_t bit = __ffs(bits) - 1;
        const Entry entry =
            At(start_of(first + bit / kQuad * kThreads) + bit % kQuad);
        if (IsKept(entry)) visit(entry);
      }
    }
  }

  // Returns a bit for each element of the quads that is worth a closer look.
  // Aligned floats are sifted here, and are then in the L1 cache.
  INFINI_OPS_INLINE uint32_t MayBeKept(const int (&starts)[kInFlight]) const {
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int count = Lesser()(Greater()(width_ - starts[i], 0), +kQuad);
      bits |= ((1u << count) - 1) << i * kQuad;
    }
    if constexpr (sizeof(Key) == 4) {
      const float least = order_.ScoreOf(last_.key);
      VisitElement<kHalfAndSingle>(row_.dtype, [&](auto* type) {
        using T = std::remove_pointer_t<decltype(type)>;
        if (!StartsWithPack<T, kQuad>(row_, width_)) return;
        Pack<T, kQuad> quads[kInFlight];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          const int start = starts[i] + kQuad <= width_ ? starts[i] : 0;
          quads[i] = Pack<T, kQuad>::Load(row_.data + start * sizeof(T));
        }
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          if (starts[i] + kQuad > width_) continue;
#pragma unroll
          for (int k = 0; k < kQuad; ++k) {
            if (order_.Score(quads[i][k]) < least)
              bits &= ~(1u << (i * kQuad + k));
          }
        }
      });
    }
    return bits;
  }

  INFINI_OPS_INLINE void Compact() {
    constexpr int kEach = DivideUp(kMaxEntries, kThreads);
    Entry own[kEach];
#pragma unroll
    for (int j = 0, i = threadIdx.x; j < kEach && i < size_; ++j, i += kThreads)
      own[j] = entries()[i];
    size_ = Fill(lists().entries, [&](auto append) {
#pragma unroll
      for (int j = 0, i = threadIdx.x; j < kEach && i < size_;
           ++j, i += kThreads) {
        if (IsKept(own[j])) append(own[j]);
      }
    });
  }

  // Returns a border after the best `k` to `enough` of the entries that
  // `for_each` visits, or after more if ties stay.
  template <Ties kTies, class ForEachEntry>
  INFINI_OPS_INLINE Entry BorderOf(uint32_t k, uint32_t enough,
                                   ForEachEntry for_each) const {
    const auto cut = RadixSelect<Key, uint32_t>(
        last_.key, start_.key, IdleBitsOf(row_.dtype), k, enough,
        [&](auto offer) {
          for_each([&](Entry entry) { offer(entry.key, 1); });
        });
    if (kTies == Ties::kStay || cut.total <= enough)
      return Entry::After(cut.key);
    const auto tie = RadixSelect<uint32_t, uint32_t>(
        1, width_, 0, k - cut.above, enough - cut.above, [&](auto offer) {
          for_each([&](Entry entry) {
            if (entry.key == cut.key) offer(width_ - entry.index, 1);
          });
        });
    return {cut.key, width_ - static_cast<int>(tie.key)};
  }

  View1D row_;
  int width_;
  Order order_;
  const Key* maxima_;
  Entry own_best_ = Entry::After(0);  // Of the thread's groups.
  Key largest_;
  Entry start_;
  Entry last_ = Entry::After(0);
  int group_count_ = INT_MAX;  // Above their limits, these two have no list.
  int size_ = INT_MAX;
};

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_SELECTION_CUH_
