// Some rows of one expert, times a range of its columns.

// No include guard: grouped_gemm.cc reads this once per instruction set.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/cpu/decode-inl.h"
#include "platforms/cpu/pack-inl.h"
#include "platforms/cpu/skinny_gemm-inl.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int64_t kMostRows = 128;
constexpr int64_t kMostColumns =
    384;  // Whole tiles, and whole groups of lines.

struct Job {
  int64_t expert;
  int64_t count;
  int64_t rows[kMostRows];
};

template <class Dot>
class GroupedGemmTask {
  using T = typename Dot::T;

 public:
  GroupedGemmTask(const GroupedGemm& p, Arena& arena)
      : p_(p),
        sums_(arena.Take<float>(kMostRows * kMostColumns)),
        panels_(arena.Take<float>(kMostDeepRows * WordsIn<Dot>(kMostK))),
        words_(arena.Take<float>(kWidth * kStagedStride)),
        lines_(arena.Take<T>((kSkinnyRows + kLines) * p.k)) {}

  void Run(const Job& job, int64_t left, int64_t columns) {
    const bool is_few = job.count <= MostSkinnyRows<Dot>();
    is_few ? MultiplyLines(job, left, columns)
           : MultiplyPanels(job, left, columns);
    float factors[kMostColumns], bias[kMostColumns], results[kMostColumns];
    ReadOr(p_.column_factors, left, columns, 1, factors);
    ReadOr(p_.BiasOf(job.expert), left, columns, -0.0f, bias);
    for (int64_t i = 0; i < job.count; ++i) {
      Convert(is_few ? ViewOf(sums_ + i * kMostColumns) : SumsOf(job, i),
              ViewOf(results), columns);
      const auto own = Splat<Floats>(p_.FactorOf(job.rows[i]));
      Transform([&](Floats sum, Floats factor, Floats addend)
                    HWY_ATTR { return sum * own * factor + addend; },
                columns, Stores::kCached, results, results, factors, bias);
      Convert(ViewOf(results), p_.out[job.rows[i]].From(left), columns);
    }
  }

 private:
  static constexpr int64_t kWidth = kPanelWidth<float>;
  // A step along K. Memory is read fastest in long runs, and a float holds the
  // exact sum of this many int8 products.
  static constexpr int64_t kMostK = 1024;
  // The most rows whose panels stay in the L2 cache at that K. For more, it is
  // halved.
  static constexpr int64_t kMostDeepRows = kMostRows / 2 * Dot::kPerWord;
  static_assert(kMostDeepRows % kWidth == 0);
  // A power of two would put all lines in the same set of a cache.
  static constexpr int64_t kStagedStride = kMostK + 16;
  static constexpr int64_t kWordBytes = sizeof(float);

  static void ReadOr(View1D view, int64_t left, int64_t count, float otherwise,
                     float* to) {
    view.data ? Convert(view.From(left), ViewOf(to), count)
              : void(std::fill_n(to, count, otherwise));
  }

  static View1D ArrayOf(DataType dtype, void* data) {
    return {static_cast<char*>(data), SizeOf(dtype), dtype};
  }

  // Reads each column once, where it lies if it can.
  void MultiplyLines(const Job& job, int64_t left, int64_t columns) {
    const auto line = [&](int64_t i) { return lines_ + i * p_.k; };
    for (int64_t i = 0; i < job.count; ++i)
      Decode(p_.InputOf(job.rows[i]), ArrayOf(Dot::kInMemory, line(i)), p_.k);
    const View2D weights = p_.weights[job.expert];
    const bool is_direct = weights.first.IsArrayOf(Dot::kInMemory);
    const auto column = [&](int64_t i) {
      return left + std::min(i, columns - 1);
    };
    for (int64_t first = 0; first < columns; first += kLines) {
      LineGroup<T> group, next;
      for (int j = 0; j < kLines; ++j) {
        if (is_direct) {
          group[j] = reinterpret_cast<T*>(weights[column(first + j)].data);
          next[j] =
              reinterpret_cast<T*>(weights[column(first + kLines + j)].data);
          continue;
        }
        group[j] = next[j] = line(kSkinnyRows + j);
        ReadWeights(p_, {job.expert, column(first + j), 0, p_.k},
                    ArrayOf(Dot::kInMemory, line(kSkinnyRows + j)));
      }
      DotLines<Dot>({lines_, p_.k * SizeOf(Dot::kInMemory)}, job.count, group,
                    next, p_.k, {sums_ + first, kMostColumns * kWordBytes});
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
    return std::min(kWidth, RoundUp(job.count - top, kLanes<float>));
  }

  // The rows are packed in panels, and the weights pass them a tile at a time.
  void MultiplyPanels(const Job& job, int64_t left, int64_t columns) {
    const int64_t step = kMostK / (job.count <= kMostDeepRows ? 1 : 2);
    const int64_t group = RowsAtOnce<Dot>();
    for (int64_t start = 0; start == 0 || start < p_.k; start += step) {
      const int64_t length = std::min(step, p_.k - start);
      const auto panel = [&](int64_t top) {
        return Panel<float>{panels_ + top * WordsIn<Dot>(step),
                            WordsIn<Dot>(length), WidthAt(job, top)};
      };
      for (int64_t top = 0; top < job.count; top += kWidth) {
        const int64_t count = std::min(kWidth, job.count - top);
        const Words rows = Stage(count, length, [&](int64_t i, View1D to) {
          Decode(p_.InputOf(job.rows[top + i]).From(start), to, length);
        });
        Transpose(rows, count, panel(top).depth, panel(top).data,
                  panel(top).width);
      }
      for (int64_t first = 0; first < columns; first += group) {
        const int64_t count = std::min(group, columns - first);
        const Words tile =
            TileAt({job.expert, left + first, start, length}, count);
        for (int64_t top = 0; top < job.count; top += kWidth) {
          MultiplyPanel<Dot>(
              tile, count, panel(top), start == 0 ? Sums::kSet : Sums::kAdd,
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

  // One row's results from MultiplyPanels.
  View1D SumsOf(const Job& job, int64_t i) const {
    const int64_t top = i / kWidth * kWidth;
    return {reinterpret_cast<char*>(sums_ + top * kMostColumns + i - top),
            WidthAt(job, top) * kWordBytes, DataType::kFloat32};
  }

  const GroupedGemm& p_;
  float *sums_, *panels_, *words_;
  T* lines_;
};

INFINI_OPS_END_KERNEL
