// Runs a worker on each row, with lines of scratch memory to stage it in. It is
// for the CPU's fusions that Rowwise cannot state: those that read two rows,
// work on groups within a row, or are too slow to compute twice.
//
//   template <DataType kDtype>
//   struct Worker {
//     static constexpr int kLines = 2;
//     static auto Operands(const Args& args) {
//       return std::array{&args.input, &args.out};
//     }
//
//     Worker(const Args& args, Staging staging);  // Once for a thread's rows.
//     void operator()(const View1D* row) const;  // A row of each operand.
//   };
//
//   using Kernel = StagedKernel<Op, Worker>;
//
// The first operand gives the rows, the dtype and the length of a line. The
// others broadcast to its rows, and may have any width. One of a lower rank has
// an element for each row.

#if defined(INFINI_OPS_OPS_KERNELS_STAGED_ROWS_STAGED_ROWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_STAGED_ROWS_STAGED_ROWS_INL_H_
#undef INFINI_OPS_OPS_KERNELS_STAGED_ROWS_STAGED_ROWS_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_STAGED_ROWS_STAGED_ROWS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "infini/ops/runtime/kernel.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

using Floats = Vector<float>;

// Hands out a worker's lines, each with room for `length` floats.
class Staging {
 public:
  static int64_t BytesOfLine(int64_t length) {
    return RoundUp(length * sizeof(float), kCacheLine);
  }

  Staging(Arena arena, int64_t length) : arena_(arena), length_(length) {}

  float* Line() { return arena_.Take<float>(length_); }

  // Returns a line with the `count` values of a vector of any dtype.
  float* LineOf(const Tensor& vector, int64_t count, float if_left_out) {
    const View1D repeated{reinterpret_cast<char*>(&if_left_out), 0,
                          DataType::kFloat32};
    float* const line = Line();
    Convert(vector.defined() ? View1D::Along(vector) : repeated, ViewOf(line),
            count);
    return line;
  }

 private:
  Arena arena_;
  int64_t length_;
};

// A row as an array: where it lies if it is one, and else a copy in `line`.
template <DataType kDtype>
class StagedRow {
 public:
  HWY_INLINE StagedRow(View1D row, int64_t width, float* line)
      : row_(row),
        array_{row.IsArrayOf(kDtype) ? row.data : reinterpret_cast<char*>(line),
               SizeOf(kDtype), kDtype},
        width_(width) {}

  // For a row that is only written.
  HWY_INLINE Element<kDtype>* data() const {
    return reinterpret_cast<Element<kDtype>*>(array_.data);
  }

  HWY_INLINE Element<kDtype>* Read() const {
    if (array_.data != row_.data) Copy(row_, array_, width_);
    return data();
  }

  HWY_INLINE void WriteBack() const {
    if (array_.data != row_.data) Copy(array_, row_, width_);
  }

 private:
  // By value, so that the views of a row that needs no copy stay in registers.
  static HWY_NOINLINE void Copy(View1D from, View1D to, int64_t count) {
    Convert(from, to, count);
  }

  View1D row_, array_;
  int64_t width_;
};

template <class Op, template <DataType> class Worker>
class StagedKernel final : public Kernel<Op> {
 public:
  using Args = typename Op::Args;

  explicit StagedKernel(const Args& args) : rows_(LoopOverRows(args)) {
    VisitDataType<kHalfAndSingle>(Operands(args)[0]->dtype(), [&](auto dtype) {
      run_ = &RunRows<Worker<dtype()>>;
    });
  }

  Status Run(const Args& args) const override {
    const auto operands = Operands(args);
    const auto is_empty = [](const Tensor* operand) {
      return !operand->defined() || operand->numel() == 0;
    };
    if (rows_.size() == 0 ||
        std::all_of(operands.begin(), operands.end(), is_empty))
      return {};
    const int64_t length = operands[0]->size(-1), rows = rows_.size();
    const int64_t worth = rows * length / kElementsPerThread;
    const int64_t tasks =
        worth < 2 ? 1 : std::min<int64_t>({worth, rows, TeamSize()});
    return RunTasks(tasks, rows * length,
                    AnyWorker::kLines * Staging::BytesOfLine(length),
                    [&](int64_t task, Arena arena) {
                      run_(args, {arena, length}, rows_, rows * task / tasks,
                           rows * (task + 1) / tasks);
                    });
  }

 private:
  using AnyWorker = Worker<DataType::kFloat32>;

  static auto Operands(const Args& args) { return AnyWorker::Operands(args); }

  static Loop LoopOverRows(const Args& args) {
    std::array<Tensor, kMaxOperands> rows;
    std::array<const Tensor*, kMaxOperands> all;
    for (int i = 0; i < kMaxOperands; ++i) all[i] = &rows[i];
    const auto operands = Operands(args);
    const int rank = operands[0]->rank();
    for (size_t i = 0; i < operands.size(); ++i) {
      const Tensor& operand = *operands[i];
      rows[i] =
          operand.rank() == rank ? WithoutDim(operand, rank - 1) : operand;
    }
    return Loop(all);
  }

  template <class Typed>
  static void RunRows(const Args& args, Staging staging, const Loop& rows,
                      int64_t begin, int64_t end) {
    const Typed worker(args, staging);
    const auto operands = Operands(args);
    constexpr size_t kCount = std::tuple_size_v<decltype(operands)>;
    View1D first[kCount];
    for (size_t i = 0; i < kCount; ++i) first[i] = View1D::Along(*operands[i]);
    const Offsets& strides = rows.inner().strides;
    ForEachRun(rows.axes(), begin, end,
               [&](const Offsets& offsets, int64_t count) HWY_ATTR {
                 for (int64_t step = 0; step < count; ++step) {
                   View1D row[kCount];
                   HWY_UNROLL(6)
                   for (size_t i = 0; i < kCount; ++i) {
                     row[i] = {first[i].data + offsets[i] + step * strides[i],
                               first[i].stride, first[i].dtype};
                   }
                   worker(row);
                 }
               });
  }

  Loop rows_;
  void (*run_)(const Args&, Staging, const Loop&, int64_t, int64_t) = nullptr;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_STAGED_ROWS_STAGED_ROWS_INL_H_
