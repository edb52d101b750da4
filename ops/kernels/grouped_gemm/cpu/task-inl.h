// Some rows of one expert, times a range of its columns.

// No include guard: grouped_gemm.cc reads this once per instruction set.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/grouped_gemm/cpu/decode-inl.h"
#include "ops/kernels/grouped_gemm/cpu/jobs-inl.h"
#include "platforms/cpu/pack-inl.h"
#include "platforms/cpu/skinny_gemm-inl.h"

INFINI_OPS_BEGIN_KERNEL

// How many products of int8 an int32 can sum, even with ByteDot's excess.
constexpr int64_t kMostInt8Terms = 1 << 16;

template <class Dot>
class GroupedGemmTask {
  using T = typename Dot::T;
  using Sum = typename Dot::Sum;

 public:
  GroupedGemmTask(const GroupedGemm& p, Arena& arena)
      : p_(p),
        fixes_order_(!kIsInt8 && is_batch_invariant()),
        sums_(arena.Take<Sum>(kMostRows * kMostColumns)),
        panels_(arena.Take<Sum>(kMostDeepRows * WordsIn<Dot>(kMostK))),
        words_(arena.Take<Sum>(kWidth * kStagedStride)),
        lines_(arena.Take<T>((kSkinnyRows + kLines) * p.k)),
        totals_(arena.Take<double>(kIsInt8 || p.block_scales.defined()
                                       ? kMostRows * kMostColumns
                                       : 0)) {}

  void Run(const Job& job, int64_t left, int64_t columns) {
    if (!fixes_order_ || UsesAmx<Dot>()) return Multiply(job, left, columns);
    Job few;
    few.expert = job.expert;
    for (int64_t top = 0; top < job.count; top += kSkinnyRows) {
      few.count = std::min(kSkinnyRows, job.count - top);
      std::copy_n(job.rows + top, few.count, few.rows);
      Multiply(few, left, columns);
    }
  }

 private:
  static constexpr bool kIsInt8 = std::is_same_v<T, int8_t>;
  static constexpr int64_t kWidth = kPanelWidth<Sum>;
  // A step along K. Memory is read fastest in long runs.
  static constexpr int64_t kMostK = Dot::kPerWord > 2 ? 2048 : 1024;
  // The most rows whose panels stay in the L2 cache at that K. For more, it is
  // halved.
  static constexpr int64_t kMostDeepRows =
      kMostRows / (Dot::kPerWord > 1 ? 1 : 2);
  static_assert(kMostDeepRows % kWidth == 0);
  // A power of two would put all lines in the same set of a cache.
  static constexpr int64_t kStagedStride = WordsIn<Dot>(kMostK) + 16;
  static_assert(kStagedStride >= kMostColumns);  // For SumsOf.
  static constexpr int64_t kWordBytes = sizeof(Sum);

  static View1D ArrayOf(DataType dtype, void* data) {
    return {static_cast<char*>(data), SizeOf(dtype), dtype};
  }

  bool IsSkinny(const Job& job) const {
    return !(fixes_order_ && UsesAmx<Dot>()) &&
           job.count <= MostSkinnyRows<Dot>();
  }

  // K is one part, unless an int32 could overflow or blocks have scales.
  void Multiply(const Job& job, int64_t left, int64_t columns) {
    const Epilogue epilogue(p_, job.expert, left, columns);
    const int64_t most = kIsInt8                     ? kMostInt8Terms
                         : p_.block_scales.defined() ? BlockScales::kSide
                                                     : p_.k;
    int64_t start = 0;
    do {
      const Line part{job.expert, left, start, std::min(most, p_.k - start)};
      start += part.length;
      std::fill_n(excess_, job.count, 0);
      IsSkinny(job) ? MultiplyLines(job, part, columns)
                    : MultiplyPanels(job, part, columns);
      for (int64_t i = 0; i < job.count; ++i) {
        float* totals = AddUp(i, SumsOf(job, i, columns), part, columns);
        if (p_.block_scales.defined()) AddScaled(job, i, totals, part, columns);
        if (start == p_.k) epilogue.Write(job.rows[i], totals);
      }
    } while (start < p_.k);
  }

  // Also notes what ByteDot will add to this row's sums.
  void ReadInput(const Job& job, int64_t i, int64_t start, int64_t length,
                 const View1D& to) {
    Decode(p_.InputOf(job.rows[i]).From(start), to, length);
    if constexpr (Dot::kInWord == DataType::kInt8) {
      if (IsSkinny(job) || !UsesAmx<Dot>())
        excess_[i] += Dot::Excess(reinterpret_cast<T*>(to.data), length);
    }
  }

  // Reads each column once, where it lies if it can.
  void MultiplyLines(const Job& job, const Line& part, int64_t columns) {
    const int64_t length = part.length;
    const auto line = [&](int64_t i) { return lines_ + i * length; };
    for (int64_t i = 0; i < job.count; ++i)
      ReadInput(job, i, part.start, length, ArrayOf(Dot::kInMemory, line(i)));
    const View2D weights = p_.weights[job.expert];
    const bool is_direct = weights.first.IsArrayOf(Dot::kInMemory);
    const auto column = [&](int64_t i) {
      return part.column + std::min(i, columns - 1);
    };
    const auto in_place = [&](int64_t i) {
      return reinterpret_cast<T*>(weights[column(i)].data) + part.start;
    };
    // Memory is read fastest in a few long runs, so the lines of a group are
    // far apart if they are read in place.
    const int64_t groups = DivideUp(columns, kLines);
    const int64_t apart = is_direct ? groups : 1, step = is_direct ? 1 : kLines;
    for (int64_t first = 0; first < groups * step; first += step) {
      LineGroup<T> group, next;
      for (int j = 0; j < kLines; ++j) {
        if (is_direct) {
          group[j] = in_place(first + j * apart);
          next[j] = in_place(first + j * apart + 1);
          continue;
        }
        group[j] = next[j] = line(kSkinnyRows + j);
        ReadWeights(p_, {job.expert, column(first + j), part.start, length},
                    ArrayOf(Dot::kInMemory, line(kSkinnyRows + j)));
      }
      Sum dots[kSkinnyRows][kLines];
      DotLines<Dot>({lines_, length * SizeOf(Dot::kInMemory)}, job.count, group,
                    next, length, {dots[0], sizeof(dots[0])});
      for (int64_t i = 0; i < job.count; ++i) {
        for (int j = 0; j < kLines; ++j)
          sums_[i * kMostColumns + first + j * apart] = dots[i][j];
      }
    }
  }

  // Has `read(i, to)` give `count` lines of `length` elements, as words.
  template <class Read>
  Words Stage(int64_t count, int64_t length, Read read) {
    for (int64_t i = 0; i < count; ++i)
      read(i, RoomIn<Dot>(words_ + i * kStagedStride, length));
    return {reinterpret_cast<char*>(words_), kStagedStride * kWordBytes,
            kWordBytes};
  }

  static int64_t WidthAt(const Job& job, int64_t top) {
    return std::min(kWidth, RoundUp(job.count - top, kLanes<Sum>));
  }

  // The rows are packed in panels, and the weights pass them a tile at a time.
  void MultiplyPanels(const Job& job, const Line& part, int64_t columns) {
    const int64_t step = kMostK / (job.count <= kMostDeepRows ? 1 : 2);
    const int64_t group = RowsAtOnce<Dot>();
    for (int64_t done = 0; done == 0 || done < part.length; done += step) {
      const int64_t start = part.start + done;
      const int64_t length = std::min(step, part.length - done);
      const auto panel = [&](int64_t top) {
        return Panel<Sum>{panels_ + top * WordsIn<Dot>(step),
                          WordsIn<Dot>(length), WidthAt(job, top)};
      };
      for (int64_t top = 0; top < job.count; top += kWidth) {
        const int64_t count = std::min(kWidth, job.count - top);
        const Words rows = Stage(count, length, [&](int64_t i, View1D to) {
          ReadInput(job, top + i, start, length, to);
        });
        Transpose(rows, count, panel(top).depth, panel(top).data,
                  panel(top).width);
      }
      for (int64_t first = 0; first < columns; first += group) {
        const int64_t count = std::min(group, columns - first);
        const Words tile =
            TileAt({job.expert, part.column + first, start, length}, count);
        for (int64_t top = 0; top < job.count; top += kWidth) {
          MultiplyPanel<Dot>(
              tile, count, panel(top), done == 0 ? Sums::kSet : Sums::kAdd,
              sums_ + top * kMostColumns + first * panel(top).width);
        }
      }
    }
  }

  // The weights of `count` columns from `first`, where they lie if they can be.
  Words TileAt(const Line& first, int64_t count) {
    const View2D weights = p_.weights[first.expert];
    if (IsWords<Dot>(weights.first, first.length))
      return {weights[first.column].From(first.start).data, weights.stride,
              kWordBytes};
    return Stage(count, first.length, [&](int64_t i, const View1D& to) {
      ReadWeights(
          p_, {first.expert, first.column + i, first.start, first.length}, to);
    });
  }

  // Returns a row's sums. Those of panels are transposed, a vector's worth of
  // rows at a time, so the rows must be asked for in order.
  Sum* SumsOf(const Job& job, int64_t i, int64_t columns) {
    if (IsSkinny(job)) return sums_ + i * kMostColumns;
    const int64_t top = i / kWidth * kWidth, lane = i % kLanes<Sum>;
    if (lane == 0) {
      Transpose({reinterpret_cast<char*>(sums_ + top * kMostColumns + i - top),
                 WidthAt(job, top) * kWordBytes, kWordBytes},
                columns, kLanes<Sum>, words_, kMostColumns);
    }
    return words_ + lane * kMostColumns;
  }

  // Adds a row's sums to those of the earlier parts, which doubles hold
  // exactly, and returns the totals as floats, in place of the sums.
  float* AddUp(int64_t i, Sum* sums, const Line& part, int64_t columns) {
    auto* const floats = reinterpret_cast<float*>(sums);
    if constexpr (kIsInt8) {
      const Tag<double> tag;
      const hn::Rebind<Sum, Tag<double>> of_sums;
      const hn::Rebind<float, Tag<double>> of_floats;
      const auto excess = hn::Set(of_sums, excess_[i]);
      double* const totals = totals_ + i * kMostColumns;
      for (int64_t j = 0; j < columns; j += kLanes<double>) {
        auto total = hn::PromoteTo(tag, hn::Load(of_sums, sums + j) - excess);
        if (part.start > 0) total += hn::Load(tag, totals + j);
        if (part.length < p_.k) hn::Store(total, tag, totals + j);
        hn::Store(hn::DemoteTo(of_floats, total), of_floats, floats + j);
      }
    }
    return floats;
  }

  // The same for a part that is a block of scales.
  void AddScaled(const Job& job, int64_t i, float* sums, const Line& part,
                 int64_t columns) {
    constexpr int kSide = BlockScales::kSide;
    const int64_t block = part.start / kSide;
    const float of_row = p_.block_scales.OfInput(job.rows[i], block);
    double* const totals = totals_ + i * kMostColumns;
    if (block == 0) std::fill_n(totals, columns, 0);
    for (int64_t j = 0; j < columns;) {
      const int64_t column = part.column + j;
      const double scale = of_row * p_.block_scales.OfWeight(column, block);
      const int64_t end = std::min(columns, j + kSide - column % kSide);
      for (; j < end; ++j) sums[j] = totals[j] += sums[j] * scale;
    }
  }

  const GroupedGemm& p_;
  // Then all jobs take panels on AMX, and else all take the dot products of
  // lines. Integers are exact either way.
  bool fixes_order_;
  Sum *sums_, *panels_, *words_;
  T* lines_;
  double* totals_;
  Sum excess_[kMostRows];
};

INFINI_OPS_END_KERNEL
