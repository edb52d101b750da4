// The largest values of a row, found with no sort. No value may be NaN.

#if defined(INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_SELECTION_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_SELECTION_INL_H_
#undef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_SELECTION_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_SELECTION_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/math-inl.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class T>
int64_t CountFrom(const T* values, int64_t count, T least) {
  const Tag<T> tag;
  int64_t found = 0;
  ForEachVector<kLanes<T>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        found += hn::CountTrue(
            tag, hn::MaskedGe(hn::FirstN(tag, lanes), Load(values + i, lanes),
                              hn::Set(tag, least)));
      });
  return found;
}

// The values of a row that are still kept, in the row's order.
template <class T>
class Selection {
  static constexpr int64_t kStep = kLanes<T>;

 public:
  Selection(int64_t width, Arena& arena)
      : width_(width),
        values_(arena.Take<T>(width)),
        scratch_(arena.Take<T>(width + kStep)),
        indexes_(arena.Take<int64_t>(width)) {}

  // Starts over, and returns the room for a row's values.
  T* Reset() {
    size_ = width_;
    return values_;
  }

  int64_t size() const { return size_; }
  const T* values() const { return values_; }
  int64_t IndexOf(int64_t i) const { return size_ == width_ ? i : indexes_[i]; }

  void Clear() { size_ = 0; }

  void KeepFrom(T least) {
    const Tag<T> tag;
    int64_t kept = 0;
    ForEachVector<kStep>(
        size_, [&](int64_t start, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const auto stays =
              hn::MaskedGe(hn::FirstN(tag, lanes), Load(values_ + start, lanes),
                           hn::Set(tag, least));
          for (uint64_t bits = hn::BitsFromMask(tag, stays); bits;
               bits &= bits - 1) {
            const int64_t i = start + __builtin_ctzll(bits);
            indexes_[kept] = IndexOf(i);
            values_[kept++] = values_[i];
          }
        });
    size_ = kept;
  }

  // Keeps the kth largest, its ties and all above, and returns it. `k` is from
  // 1 to size().
  T KeepTop(int64_t k) {
    // Split into groups, the row has k values no lower than the kth of the
    // groups' largest. That leaves few to search.
    const int64_t groups = hwy::RoundUpTo(4 * k, 2 * kStep);
    if (2 * groups <= size_) {
      std::copy_n(values_, groups, scratch_);
      for (int64_t start = groups; start < size_; start += groups) {
        Transform(Larger(), std::min(groups, size_ - start), Stores::kCached,
                  scratch_, scratch_, values_ + start);
      }
      KeepFrom(Quickselect(scratch_, groups, k, CountFrom<T>));
    }
    const T kth = Threshold(k, CountFrom<T>);
    KeepFrom(kth);
    return kth;
  }

  // Returns the largest value from which on `weigh(values, count, least)`
  // reaches `limit`. If there is none, no value is below the result.
  template <class Weigh>
  T Threshold(double limit, Weigh weigh) {
    return Quickselect(values_, size_, limit, weigh);
  }

 private:
  template <class Weigh>
  T Quickselect(const T* values, int64_t count, double limit, Weigh weigh) {
    T threshold = hwy::NegativeInfOrLowestValue<T>();
    // Scattered pivots keep a sorted row from taking quadratic time.
    for (uint64_t place = 0; count > 0; values = scratch_) {
      place += 0x9E3779B97F4A7C15;
      const T pivot =
          values[static_cast<unsigned __int128>(place) * count >> 64];
      if (const double weight = weigh(values, count, pivot); weight >= limit) {
        threshold = pivot;
        count = CopySide<true>(values, count, pivot);
      } else {
        limit -= weight;
        count = CopySide<false>(values, count, pivot);
      }
    }
    return threshold;
  }

  // Copies the values above or below `pivot` to the scratch, and counts them.
  template <bool kAbove>
  int64_t CopySide(const T* values, int64_t count, T pivot) {
    const Tag<T> tag;
    const Vector<T> border = hn::Set(tag, pivot);
    T* to = scratch_;
    ForEachVector<kStep>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const Vector<T> x = Load(values + i, lanes);
          const auto stays =
              hn::And(hn::FirstN(tag, lanes), kAbove ? x > border : x < border);
          hn::StoreU(hn::Compress(x, stays), tag, to);
          to += hn::CountTrue(tag, stays);
        });
    return to - scratch_;
  }

  int64_t width_;
  T* values_;
  T* scratch_;
  int64_t* indexes_;  // Filled once a value is dropped.
  int64_t size_ = 0;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_SELECTION_INL_H_
