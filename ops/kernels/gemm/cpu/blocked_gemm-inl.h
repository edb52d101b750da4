// GEMMs with a large M. Each task has a block of the result and packs its own
// panels, so threads never wait for each other.

// No include guard: gemm.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "platforms/cpu/pack-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

template <class Dot>
class BlockedGemm {
  using Sum = typename Dot::Sum;

 public:
  explicit BlockedGemm(const GemmProblem& gemm)
      : gemm_(gemm),
        // A `b` like a layer's weights is best read where it lies.
        transposes_(gemm.b.row_stride == SizeOf(gemm.dtype) && gemm.m < gemm.n),
        inner_(transposes_ ? gemm.Transposed() : gemm),
        width_(EvenPart(inner_.n, kMostWidth, kLanes<Sum>)),
        words_(EvenPart(
            WordsIn<Dot>(std::max<int64_t>(inner_.k, 1)),
            kPanelBytes / sizeof(Sum) /
                (is_batch_invariant() ? kMostWidth : std::max(width_, kWidth)),
            kLanes<Sum>)),
        // Packed rows do not suit AMX, and the other kernel rounds otherwise.
        may_pack_rows_(!is_batch_invariant() || !UsesAmx<Dot>()) {
    // Only the height follows the threads. It changes no order of summing.
    const int64_t wanted = DivideUp(kTasksPerThread * TeamSize(),
                                    inner_.batch * DivideUp(inner_.n, width_));
    height_ = EvenPart(inner_.m,
                       std::clamp(inner_.m / wanted, kLeastHeight, kMostHeight),
                       kGroup);
  }

  Status Run() const {
    const int64_t across = DivideUp(inner_.n, width_);
    const int64_t down = DivideUp(inner_.m, height_);
    Arena sizes;
    Carve(sizes);
    return RunTasks(
        inner_.batch * down * across,
        1.0 * inner_.batch * inner_.m * inner_.n * (inner_.k / 32 + 1),
        sizes.bytes(), [&](int64_t task, Arena arena) HWY_ATTR {
          RunBlock(task / across / down, task / across % down * height_,
                   task % across * width_, Carve(arena));
        });
  }

 private:
  static constexpr int64_t kSumBytes = sizeof(Sum);
  static constexpr int64_t kWidth = kPanelWidth<Sum>;
  static constexpr int64_t kMostWidth = 256;
  static constexpr int64_t kPanelBytes = 1 << 18;  // Half of a small L2 cache.
  // Rows that are made ready together: whole tiles, and whole vectors.
  static constexpr int64_t kGroup = 48;
  static constexpr int64_t kLeastHeight = 2 * kGroup;
  static constexpr int64_t kMostHeight = 20 * kGroup;
  static constexpr int64_t kTasksPerThread = 4;

  struct Arrays {
    Sum* panels;
    Sum* sums;  // For each panel, `height_` rows of its width.
    Sum* group;
    Sum* buffer;
  };

  // Splits `total` into as few even parts of about `most` as can be.
  static int64_t EvenPart(int64_t total, int64_t most, int64_t unit) {
    return RoundUp(DivideUp(total, DivideUp(total, most)), unit);
  }

  Arrays Carve(Arena& arena) const {
    return {arena.Take<Sum>(width_ * words_), arena.Take<Sum>(width_ * height_),
            arena.Take<Sum>(kGroup * words_),
            arena.Take<Sum>(kLanes<Sum> * std::max(words_, height_))};
  }

  Lines LinesOf(const Matrices& matrices, int64_t batch, int64_t count) const {
    return {{matrices.At(batch, 0, 0), matrices.column_stride, inner_.dtype},
            matrices.row_stride,
            count,
            inner_.k};
  }

  void RunBlock(int64_t batch, int64_t top, int64_t left,
                const Arrays& scratch) const {
    const Lines rows =
        LinesOf(inner_.a, batch, inner_.m).Part(top, height_, 0, inner_.k);
    const Lines columns = LinesOf(inner_.b.Transposed(), batch, inner_.n)
                              .Part(left, width_, 0, inner_.k);
    const int64_t step = words_ * Dot::kPerWord;
    for (int64_t start = 0; start == 0 || start < inner_.k; start += step) {
      MultiplyStep(rows.Part(0, height_, start, step),
                   columns.Part(0, width_, start, step),
                   start == 0 ? Sums::kSet : Sums::kAdd, scratch);
    }
    const Patch block{batch, top, left, rows.count, columns.count};
    transposes_ ? WriteColumns(block, scratch) : WriteRows(block, scratch);
  }

  void MultiplyStep(const Lines& rows, const Lines& columns, Sums mode,
                    const Arrays& scratch) const {
    Panel<Sum> panels[kMostWidth / kWidth];
    const int64_t count = DivideUp(columns.count, kWidth);
    for (int64_t i = 0; i < count; ++i) {
      panels[i] =
          Pack<Dot>(columns.Part(i * kWidth, kWidth, 0, columns.length),
                    scratch.panels + i * kWidth * words_, scratch.buffer);
    }
    // A tile's rows stay in the L1 cache while all panels pass.
    const int64_t group = Packs(rows) ? kGroup : RowsAtOnce<Dot>();
    for (int64_t top = 0; top < rows.count; top += group) {
      const Lines some = rows.Part(top, group, 0, rows.length);
      const Words words = WordsOf(some, scratch);
      for (int64_t i = 0; i < count; ++i) {
        MultiplyPanel<Dot>(
            words, some.count, panels[i], mode,
            scratch.sums + i * kWidth * height_ + top * panels[i].width);
      }
    }
  }

  bool Packs(const Lines& rows) const {
    return may_pack_rows_ && rows.are_side_by_side();
  }

  Words WordsOf(const Lines& rows, const Arrays& scratch) const {
    if (!Packs(rows)) return AsWords<Dot>(rows, scratch.group);
    const Panel<Sum> panel = Pack<Dot>(rows, scratch.group, scratch.buffer);
    return {reinterpret_cast<char*>(panel.data), kSumBytes,
            panel.width * kSumBytes};
  }

  // The sums of the panel that starts at `column`, of a block `columns` wide.
  Panel<Sum> SumsAt(int64_t column, int64_t columns,
                    const Arrays& scratch) const {
    return {scratch.sums + column * height_, height_,
            std::min(kWidth, RoundUp(columns - column, kLanes<Sum>))};
  }

  void WriteRows(Patch block, const Arrays& scratch) const {
    for (int64_t column = 0; column < block.columns; column += kWidth) {
      const Panel<Sum> sums = SumsAt(column, block.columns, scratch);
      Epilogue<Dot::kInMemory, Sum>(
          gemm_,
          {block.batch, block.top, block.left + column, block.rows,
           std::min(kWidth, block.columns - column)},
          {sums.data, sums.width * kSumBytes});
    }
  }

  // The block is one of `inner_`, and so lies transposed in `out`.
  void WriteColumns(Patch block, const Arrays& scratch) const {
    for (int64_t column = 0; column < block.columns; column += kLanes<Sum>) {
      const Panel<Sum> sums =
          SumsAt(column / kWidth * kWidth, block.columns, scratch);
      const int64_t count =
          std::min<int64_t>(kLanes<Sum>, block.columns - column);
      Transpose({reinterpret_cast<char*>(sums.data + column % kWidth),
                 sums.width * kSumBytes, kSumBytes},
                block.rows, count, scratch.buffer, height_);
      Epilogue<Dot::kInMemory, Sum>(
          gemm_,
          {block.batch, block.left + column, block.top, count, block.rows},
          {scratch.buffer, height_ * kSumBytes});
    }
  }

  const GemmProblem& gemm_;
  bool transposes_;
  GemmProblem inner_;  // Its `b` is packed in panels.
  int64_t width_;      // Of a block.
  int64_t words_;      // A step along K. It alone sets the order of the sums.
  bool may_pack_rows_;
  int64_t height_;
};

INFINI_OPS_END_KERNEL
