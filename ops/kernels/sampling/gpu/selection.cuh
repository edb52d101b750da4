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

// Entries in a thread's registers. Code on these has no branch for each, which
// would cost the few warps of a block several times as much.
template <class Key, int kCount>
struct Batch {
  static constexpr int kSize = kCount;

  template <class Test>
  INFINI_OPS_INLINE void KeepIf(Test test) {
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      if (!test(entries[i])) kept &= ~(1u << i);
  }

  template <class Visit>
  INFINI_OPS_INLINE void ForEach(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kSize; ++i) visit(entries[i], (kept >> i & 1) != 0);
  }

  Entry<Key> entries[kSize];
  uint32_t kept;  // A bit for each.
};

enum class Ties { kStay, kGoToLowerIndex };

template <class Key>
class Selection {
 public:
  using Entry = sampling::Entry<Key>;

  static constexpr int kQuads = 16 / sizeof(Key);  // Of a batch.
  using Batch = sampling::Batch<Key, kQuads * kQuad>;

  // With the groups and the histogram, they fill the 48 KiB that a kernel may
  // declare.
  static constexpr int kMaxEntries = (28 << 10) / sizeof(Entry);
  static constexpr int kMaxGroups = 2560;

  // Starts with the whole row.
  INFINI_OPS_INLINE Selection(const Rows& rows, int row)
      : row_(rows[row]),
        width_(rows.width),
        order_(rows.order),
        maxima_(rows.MaximaOf<Key>(row)),
        own_best_{0, static_cast<int>(threadIdx.x * kQuad * kGroupSize)} {
    ScanGroups([&](const Batch& groups) {
      groups.ForEach([&](Entry group, bool) {
        if (group.key > own_best_.key) own_best_ = group;
      });
    });
    largest_ = LargestOfBlock(own_best_.key);
    start_ = Entry::Before(largest_);
  }

  static INFINI_OPS_INLINE auto& entries() {
    __shared__ Entry entries[kMaxEntries];
    return entries;
  }

  INFINI_OPS_INLINE View1D row() const { return row_; }
  INFINI_OPS_INLINE Key largest() const { return largest_; }
  INFINI_OPS_INLINE Key least() const { return last_.key; }  // A bound.
  INFINI_OPS_INLINE bool is_listed() const { return size_ <= kMaxEntries; }
  INFINI_OPS_INLINE bool has_groups() const {
    return group_count_ <= kMaxGroups;
  }

  // Of the last List, if they fitted. Else it is larger.
  INFINI_OPS_INLINE int size() const { return size_; }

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

  // Calls `visit(entry, is_kept)` on at least those that are kept.
  template <class Visit>
  INFINI_OPS_INLINE void ForEach(Visit visit) const {
    if (is_listed()) return ForEachListed(visit);
    Scan([&](const Batch& batch) { batch.ForEach(visit); });
  }

  template <class Visit>
  INFINI_OPS_INLINE void ForEachListed(Visit visit) const {
#pragma unroll 1
    for (int i = threadIdx.x; i < size_; i += kThreads)
      visit(entries()[i], IsKept(entries()[i]));
  }

  // Visits batches from the listed groups, or else from the whole row, or from
  // one of its `parts`. Each four entries are an aligned quad.
  template <class Visit>
  INFINI_OPS_INLINE void Scan(Visit visit, int part = 0, int parts = 1) const {
    constexpr int kPerGroup = kGroupSize / kQuad, kStep = kQuads * kThreads;
    const uint32_t quads =
        has_groups() ? group_count_ * kPerGroup : (width_ + kQuad - 1) / kQuad;
#pragma unroll 1
    for (uint32_t first = part * kStep + threadIdx.x; first < quads;
         first += parts * kStep) {
      Batch batch = BatchOf(/*step=*/1, [&](int i) -> int {
        const uint32_t quad = first + i * kThreads;
        if (quad >= quads) return width_;
        if (!has_groups()) return quad * kQuad;
        return groups()[quad / kPerGroup] + quad % kPerGroup * kQuad;
      });
      LoadKeys(batch);
      if (start_.index < 0 && last_.index == INT_MAX) {
        const Key span = start_.key - last_.key;
        batch.KeepIf([&](Entry e) { return e.key - last_.key <= span; });
      } else {
        batch.KeepIf([&](Entry entry) { return IsKept(entry); });
      }
      visit(batch);
    }
  }

  // Returns the sum of `weight(key)`.
  template <class Weigh>
  INFINI_OPS_INLINE uint64_t Mass(Weigh weight) const {
    uint64_t own = 0;
    ForEach([&](Entry entry, bool is_kept) {
      own += is_kept ? weight(entry.key) : 0;
    });
    return PrefixSums<uint64_t>(
               [&](int bin) { return bin % (kBins / kThreads) == 0 ? own : 0; })
        .total();
  }

  // Returns the largest key from which on the weights reach `limit`.
  template <class Weigh>
  INFINI_OPS_INLINE Cut<Key, uint64_t> Threshold(uint64_t limit,
                                                 Weigh weight) const {
    return RadixSelect<Key, uint64_t>(
        last_.key, start_.key, IdleBitsOf(row_.dtype), limit, 0,
        [&](auto offer) {
          ForEach([&](Entry entry, bool is_kept) {
            offer(entry.key, weight(entry.key), is_kept);
          });
        });
  }

  // Returns the border after the best `k`, or after all if they are fewer.
  template <Ties kTies>
  INFINI_OPS_INLINE Entry Border(int k) const {
    return BorderOf<kTies>(k, k, [&](auto visit) { ForEach(visit); });
  }

  // Returns one after the best `k` and usually few more, by the maxima alone:
  // k elements are no worse than the kth of those.
  template <Ties kTies>
  INFINI_OPS_INLINE Entry Bound(int k) const {
    // For a small k, the best group of each thread gives as good a bound.
    const bool is_small =
        k <= kThreads / 4 && 4 * k <= width_ / (kQuad * kGroupSize);
    Entry last = BorderOf<kTies>(k, k + k / 8 + 8, [&](auto visit) {
      if (is_small) return visit(own_best_, own_best_.index < width_);
      ScanGroups([&](const Batch& groups) { groups.ForEach(visit); });
    });
    last.index |= kGroupSize - 1;
    return last;
  }

  // Drops all that follow `last`. Unlike the next two, it reads nothing, and so
  // makes later steps no quicker.
  INFINI_OPS_INLINE void DropAfter(Entry last) {
    if (last.Precedes(last_)) last_ = last;
  }

  // `last` may precede them all.
  INFINI_OPS_INLINE void KeepUpTo(Entry last) {
    DropAfter(last);
    if (is_listed()) return;
    group_count_ = Fill(groups(), [&](auto append) {
      ScanGroups([&](Batch batch) {
        int starts[Batch::kSize];
#pragma unroll
        for (int i = 0; i < Batch::kSize; ++i)
          starts[i] = batch.entries[i].index;
        batch.KeepIf([&](Entry group) { return !last_.Precedes(group); });
        append(starts, batch.kept);
      });
    });
  }

  // Also drops `start`, and all that precede it.
  INFINI_OPS_INLINE void KeepBetween(Entry start, Entry last) {
    start_ = start;
    KeepUpTo(last);
  }

  // Drops masked logits, or probabilities of 0, unless the row has no others.
  INFINI_OPS_INLINE void DropFloor() {
    if (largest_ > order_.floor()) DropAfter(Entry::After(order_.floor() + 1));
  }

  // Puts just those that are kept into `entries()`, if they fit.
  INFINI_OPS_INLINE void List() {
    if (is_listed()) return Compact();
    // Each group has one, unless the best were dropped.
    if (!has_groups() && start_.Precedes({largest_, 0})) return;
    size_ = Fill(entries(), [&](auto append) {
      Scan([&](const Batch& batch) { append(batch.entries, batch.kept); });
    });
  }

  // Keeps the kth best, its ties and all above.
  INFINI_OPS_INLINE void KeepTop(int k) {
    KeepUpTo(Bound<Ties::kStay>(k));
    List();
    if (size_ > k && last_.key < start_.key) DropAfter(Border<Ties::kStay>(k));
  }

 private:
  // The first index of each.
  static INFINI_OPS_INLINE auto& groups() {
    __shared__ int groups[kMaxGroups];
    return groups;
  }

  // Returns a batch with no keys yet, which keeps the indexes within the row.
  // Those of quad i are `step` apart, from `start_of(i)`.
  template <class StartOf>
  INFINI_OPS_INLINE Batch BatchOf(int step, StartOf start_of) const {
    Batch batch{};
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const int start = start_of(i);
      const uint32_t left = Greater()(width_ - start + step - 1, 0);
      batch.kept |= ((1u << Lesser()(left / step, +uint32_t{kQuad})) - 1)
                    << i * kQuad;
#pragma unroll
      for (int k = 0; k < kQuad; ++k)
        batch.entries[i * kQuad + k].index = start + k * step;
    }
    return batch;
  }

  // Visits batches of the groups' largest keys, each with its first index. Past
  // the row's end the keys are 0.
  template <class Visit>
  INFINI_OPS_INLINE void ScanGroups(Visit visit) const {
    constexpr int kStep = kThreads * kQuad * kGroupSize;
#pragma unroll 1
    for (int first = threadIdx.x * kQuad * kGroupSize; first < width_;
         first += kQuads * kStep) {
      Batch batch =
          BatchOf(kGroupSize, [&](int i) { return first + i * kStep; });
      Pack<Key, kQuad> quads[kQuads] = {};
#pragma unroll
      for (int i = 0, start = first; i < kQuads; ++i, start += kStep) {
        if (start < width_)
          quads[i] = Pack<Key, kQuad>::Load(maxima_ + first / kGroupSize +
                                            i * kStep / kGroupSize);
      }
#pragma unroll
      for (int i = 0; i < Batch::kSize; ++i)
        batch.entries[i].key = quads[i / kQuad][i % kQuad];
      visit(batch);
    }
  }

  // Those past the row's end get any.
  INFINI_OPS_INLINE void LoadKeys(Batch& batch) const {
    if constexpr (sizeof(Key) == 8) {
#pragma unroll
      for (Entry& entry : batch.entries)
        entry.key = At(Lesser()(entry.index, width_ - 1)).key;
    } else {
      float values[Batch::kSize];
      if (row_.dtype == DataType::kFloat32) {
        Pack<float, kQuad> quads[kQuads];
        LoadQuads(batch, quads);
        Widen<float>(quads, values);
      } else {
        Pack<uint16_t, kQuad> quads[kQuads];
        LoadQuads(batch, quads);
        row_.dtype == DataType::kFloat16
            ? Widen<vendor::Float16>(quads, values)
            : Widen<vendor::BFloat16>(quads, values);
      }
#pragma unroll
      for (int i = 0; i < Batch::kSize; ++i)
        batch.entries[i].key = order_(values[i]);
    }
  }

  template <class Bits>
  INFINI_OPS_INLINE void LoadQuads(const Batch& batch,
                                   Pack<Bits, kQuad> (&quads)[kQuads]) const {
    const auto index = [&](int i, int k) {
      return batch.entries[i * kQuad + k].index;
    };
    if (StartsWithPack<Bits, kQuad>(row_, width_) && width_ % kQuad == 0) {
#pragma unroll
      for (int i = 0; i < kQuads; ++i) {
        const uint32_t start = Lesser()(index(i, 0), width_ - kQuad);
        quads[i] = Pack<Bits, kQuad>::Load(row_.data + start * sizeof(Bits));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      quads[i] = Pack<Bits, kQuad>::From([&](int k) {
        const uint32_t at = Lesser()(index(i, k), width_ - 1);
        return ReadAt<Bits>(row_.From(at).data);
      });
    }
  }

  template <class T, class Bits>
  static INFINI_OPS_INLINE void Widen(const Pack<Bits, kQuad> (&quads)[kQuads],
                                      float (&values)[Batch::kSize]) {
#pragma unroll
    for (int i = 0; i < Batch::kSize; ++i)
      values[i] = CastTo<float>(BitCast<T>(quads[i / kQuad][i % kQuad]));
  }

  INFINI_OPS_INLINE void Compact() {
    sampling::Batch<Key, DivideUp(kMaxEntries, kThreads)> own{};
#pragma unroll
    for (int j = 0, i = threadIdx.x; j < own.kSize; ++j, i += kThreads) {
      if (i < size_) own.entries[j] = entries()[i];
      if (i < size_ && IsKept(own.entries[j])) own.kept |= 1u << j;
    }
    size_ =
        Fill(entries(), [&](auto append) { append(own.entries, own.kept); });
  }

  // Returns a border after the best `k` to `enough` of the entries that
  // `for_each` visits, or after more if ties stay.
  template <Ties kTies, class ForEachEntry>
  INFINI_OPS_INLINE Entry BorderOf(uint32_t k, uint32_t enough,
                                   ForEachEntry for_each) const {
    const auto cut = RadixSelect<Key, uint32_t>(
        last_.key, start_.key, IdleBitsOf(row_.dtype), k, enough,
        [&](auto offer) {
          for_each([&](Entry e, bool is_kept) { offer(e.key, 1, is_kept); });
        });
    if (kTies == Ties::kStay || cut.total <= enough)
      return Entry::After(cut.key);
    const auto tie = RadixSelect<uint32_t, uint32_t>(
        1, width_, 0, k - cut.above, enough - cut.above, [&](auto offer) {
          for_each([&](Entry entry, bool is_kept) {
            offer(width_ - entry.index, 1, is_kept & (entry.key == cut.key));
          });
        });
    return {cut.key, width_ - static_cast<int>(tie.key)};
  }

  View1D row_;
  int width_;
  Order order_;
  const Key* maxima_;
  Entry own_best_;  // Of the thread's groups.
  Key largest_;
  Entry start_;
  Entry last_ = Entry::After(0);
  int group_count_ = INT_MAX;  // Above their limits, these two have no list.
  int size_ = INT_MAX;
};

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_SELECTION_CUH_
