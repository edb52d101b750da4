// What windows, masks, slots and ALiBi add to a tile of scores.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_BIASES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_BIASES_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_BIASES_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_BIASES_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/cpu/factors.h"
#include "ops/kernels/attention/cpu/scores-inl.h"
#include "platforms/cpu/pack-inl.h"

INFINI_OPS_BEGIN_KERNEL

// What a tile needs beside its dot products. Only the two in the middle have
// their biases written.
enum class Biases { kNone, kFinite, kSomeHidden, kAllHidden };

// Eight bytes of a mask that hide their keys: false, or -inf.
constexpr uint64_t HidingBits(DataType dtype) {
  return dtype == DataType::kFloat16    ? 0xFC00'FC00'FC00'FC00
         : dtype == DataType::kBFloat16 ? 0xFF80'FF80'FF80'FF80
         : dtype == DataType::kFloat32  ? 0xFF80'0000'FF80'0000
         : dtype == DataType::kFloat64  ? 0xFFF0'0000'0000'0000
                                        : 0;
}

// The biases of `rows` rows of a task from `first` on, for up to a block of
// keys.
template <class Sum, int64_t kKeys>
class TileBiases {
 public:
  TileBiases(const Attention& attention, const AttentionTask& task,
             int64_t first, int64_t rows, KeyRange keys)
      : attention_(attention),
        task_(task),
        first_(first),
        rows_(rows),
        keys_(keys),
        count_(keys.end - keys.begin) {
    if (attention.mask) ScanMask();
    if (attention.slots) ScanSlots();
  }

  // The tile's, less those at its end that the mask hides from every row.
  int64_t key_count() const { return count_; }

  // Writes rows of whole vectors, kKeys apart.
  HWY_NOINLINE Biases WriteRows(Sum* biases) const {
    if (count_ == 0) return Biases::kAllHidden;
    if (HasOnlyWindow() && IsInsideWindow()) return Biases::kNone;
    const bool heads_are_alike =
        !attention_.slopes && attention_.mask.head_stride == 0;
    int64_t shown = 0;
    for (int64_t row = 0, alike; row < rows_; row += alike) {
      alike = heads_are_alike ? RowsOfQuery(row) : 1;
      Sum* const written = biases + row * kKeys;
      shown += alike * WriteRow(row, written);
      for (int64_t i = 0; alike > 1 && i < count_; i += kLanes<Sum>) {
        const auto bias = hn::Load(Tag<Sum>(), written + i);
        for (int64_t copy = 1; copy < alike; ++copy)
          hn::Store(bias, Tag<Sum>(), written + copy * kKeys + i);
      }
    }
    if (shown == rows_ * count_) return Biases::kFinite;
    return shown == 0 ? Biases::kAllHidden : Biases::kSomeHidden;
  }

  // Writes `width` lanes of rows for each key. `buffer` has room for WriteRows.
  Biases WritePanel(Sum* biases, int64_t width, Sum* buffer) const {
    if (count_ > 0 && HasOnlyWindow() && !IsInsideWindow()) {
      WriteWindow(biases, width);
      return Biases::kSomeHidden;
    }
    const Biases kind = WriteRows(buffer);
    if (kind == Biases::kFinite || kind == Biases::kSomeHidden) {
      Transpose(
          {reinterpret_cast<char*>(buffer), kKeys * sizeof(Sum), sizeof(Sum)},
          rows_, count_, biases, width);
    }
    return kind;
  }

 private:
  bool is_bool() const { return attention_.mask_dtype == DataType::kBool; }

  // How many rows from `row` on have its query.
  int64_t RowsOfQuery(int64_t row) const {
    return std::min(
        task_.group - (task_.first_row + first_ + row) % task_.group,
        rows_ - row);
  }

  // Counted from the tile's first key, and cut to its keys.
  KeyRange WindowOf(int64_t row) const {
    const auto [begin, end] =
        attention_.Visible(task_.sequence, task_.Query(first_ + row));
    return {Clamped(begin - keys_.begin, 0, count_),
            Clamped(end - keys_.begin, 0, count_)};
  }

  bool IsInsideWindow() const {
    return WindowOf(rows_ - 1).begin == 0 && WindowOf(0).end == count_;
  }

  bool HasOnlyWindow() const {
    return columns_ == 0 && !lacks_slots_ && !attention_.slopes;
  }

  View1D MaskOf(int64_t row) const {
    const char* const mask = attention_.MaskAt(
        task_.batch, task_.sequence, task_.Query(first_ + row),
        task_.Head(first_ + row), keys_.begin + first_masked_);
    return {const_cast<char*>(mask), attention_.mask.element_stride,
            attention_.mask_dtype};
  }

  // Most tiles of a model's mask show all of their keys, or hide the last ones.
  HWY_NOINLINE void ScanMask() {
    const auto [begin, end] = attention_.Masked(task_.sequence);
    first_masked_ = Clamped(begin - keys_.begin, 0, count_);
    columns_ = Clamped(end - keys_.begin, 0, count_) - first_masked_;
    const int64_t size = SizeOf(attention_.mask_dtype);
    if (columns_ == 0 || attention_.mask.element_stride != size) return;
    if (ShowsAll()) {
      columns_ = 0;
    } else if (first_masked_ + columns_ == count_) {
      columns_ = ShownColumns();
      count_ = first_masked_ + columns_;
    }
  }

  // Calls `visit(bytes)` with each distinct row of the mask, while it returns
  // true.
  template <class Visit>
  HWY_INLINE bool ForEachMaskRow(Visit visit) const {
    for (int64_t row = 0; row < rows_;
         row += attention_.mask.head_stride == 0 ? RowsOfQuery(row) : 1) {
      if (!visit(reinterpret_cast<const uint8_t*>(MaskOf(row).data)))
        return false;
    }
    return true;
  }

  // Whether the mask is all true, or adds only zeros.
  bool ShowsAll() const {
    const Tag<uint8_t> tag;
    const int64_t bytes = columns_ * SizeOf(attention_.mask_dtype);
    return ForEachMaskRow([&](const uint8_t* mask) INFINI_OPS_INLINE_LAMBDA {
      int64_t nonzero = 0;
      ForEachVector<kLanes<uint8_t>>(
          bytes, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            nonzero +=
                hn::CountTrue(tag, Load(mask + i, lanes) != hn::Zero(tag));
          });
      return nonzero == (is_bool() ? bytes : 0);
    });
  }

  // The columns up to the last that some row sees.
  int64_t ShownColumns() const {
    const Tag<uint8_t> tag;
    const int64_t size = SizeOf(attention_.mask_dtype), bytes = columns_ * size;
    const auto hiding = hn::BitCast(
        tag, hn::Set(Tag<uint64_t>(), HidingBits(attention_.mask_dtype)));
    int64_t end = 0;  // In bytes.
    ForEachMaskRow([&](const uint8_t* mask) INFINI_OPS_INLINE_LAMBDA {
      ForEachVector<kLanes<uint8_t>>(
          bytes, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            const auto shows = hn::And(hn::FirstN(tag, lanes),
                                       Load(mask + i, lanes) != hiding);
            if (!hn::AllFalse(tag, shows))
              end = std::max<int64_t>(
                  end, i + hn::FindKnownLastTrue(tag, shows) + 1);
          });
      return end <= bytes - size;
    });
    return DivideUp(end, size);
  }

  void ScanSlots() {
    std::fill_n(of_slots_, kKeys, 0);
    for (int64_t i = 0; i < count_; ++i) {
      if (attention_.Locate(task_.sequence, keys_.begin + i).page >= 0)
        continue;
      of_slots_[i] = kHidden<Sum>;
      lacks_slots_ = true;
    }
  }

  // A bool mask gives numbers that are 0 for false.
  void ReadMask(int64_t row, Sum* to) const {
    if (columns_ < count_) std::fill_n(to, count_, is_bool() ? 1 : 0);
    const View1D mask = MaskOf(row);
    to += first_masked_;
    if constexpr (std::is_same_v<Sum, float>) {
      if (mask.IsArrayOf(DataType::kBool)) {
        const hn::Rebind<uint8_t, Tag<float>> bytes;
        const auto* const from = reinterpret_cast<uint8_t*>(mask.data);
        return ForEachVector<kLanes<float>>(
            columns_, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
              const auto bools = hn::PromoteTo(
                  Tag<int32_t>(), hn::LoadN(bytes, from + i, lanes));
              Store(hn::ConvertTo(Tag<float>(), bools), to + i, lanes);
            });
      }
    }
    Convert(mask, ViewOf(to), columns_);
  }

  // Returns how many keys the row sees.
  int64_t WriteRow(int64_t row, Sum* biases) const {
    const Tag<Sum> tag;
    if (columns_ > 0) ReadMask(row, biases);
    const float slope =
        FactorOr(attention_.slopes, task_.batch, task_.Head(first_ + row), 0);
    const auto [begin, end] = WindowOf(row);
    const auto diagonal = hn::Set(
        tag, attention_.Diagonal(task_.sequence, task_.Query(first_ + row)) -
                 keys_.begin);
    const auto hidden = hn::Set(tag, kHidden<Sum>);
    int64_t shown = 0;
    for (int64_t i = 0; i < count_; i += kLanes<Sum>) {
      const auto keys = hn::Iota(tag, i);
      auto bias = hn::Set(tag, -slope) * hn::Abs(diagonal - keys);
      if (columns_ > 0) {
        const auto mask = hn::Load(tag, biases + i);
        bias = is_bool() ? Select(mask == hn::Zero(tag), hidden, bias)
                         : bias + mask;
      }
      auto is_visible =
          hn::And(keys >= hn::Set(tag, begin), keys < hn::Set(tag, end));
      if (lacks_slots_)
        is_visible =
            hn::And(is_visible, hn::LoadU(tag, of_slots_ + i) != hidden);
      bias = Select(is_visible, bias, hidden);
      hn::Store(bias, tag, biases + i);
      shown += kLanes<Sum> - hn::CountTrue(tag, bias == hidden);
    }
    return shown;
  }

  HWY_NOINLINE void WriteWindow(Sum* biases, int64_t width) const {
    const Tag<Sum> tag;
    HWY_ALIGN Sum begins[kPanelWidth<Sum>] = {}, ends[kPanelWidth<Sum>] = {};
    for (int64_t row = 0, alike; row < rows_; row += alike) {
      alike = RowsOfQuery(row);
      const auto [begin, end] = WindowOf(row);
      std::fill_n(begins + row, alike, begin);
      std::fill_n(ends + row, alike, end);
    }
    for (int64_t lane = 0; lane < width; lane += kLanes<Sum>) {
      const auto begin = hn::Load(tag, begins + lane),
                 end = hn::Load(tag, ends + lane);
      auto key = hn::Zero(tag);
      for (int64_t i = lane, last = count_ * width; i < last; i += width) {
        hn::Store(hn::IfThenZeroElse(hn::And(key >= begin, key < end),
                                     hn::Set(tag, kHidden<Sum>)),
                  tag, biases + i);
        key += hn::Set(tag, 1);
      }
    }
  }

  const Attention& attention_;
  const AttentionTask& task_;
  int64_t first_;
  int64_t rows_;
  KeyRange keys_;
  int64_t count_;
  // The keys that need the mask, counted from the tile's first.
  int64_t first_masked_ = 0;
  int64_t columns_ = 0;
  bool lacks_slots_ = false;
  Sum of_slots_[kKeys];
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_BIASES_INL_H_
