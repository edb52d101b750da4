// The grouped GEMM's kernels suit a long K, and cannot add to their output.
// Here K is the rank, so the weights are the panel, and each row of sums goes
// straight into its token's row.

#include <algorithm>
#include <cstdint>

#include "infini/ops/lora_expand.h"
#include "ops/kernels/lora/adapters.h"
#include "ops/kernels/lora/cpu/jobs.h"
#include "platforms/cpu/pack-inl.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int64_t kMostColumns = 1024;  // Of a task.

// One slice of a call.
struct Slice {
  View2D inputs;
  const Tensor& stack;
  View2D out;
  bool adds;
};

// A job's tokens, times a range of columns.
class ExpandTask {
 public:
  ExpandTask(const Slice& slice, Arena& arena)
      : slice_(slice),
        rank_(slice.stack.size(-1)),
        lines_(arena.Take<float>(kWidth * rank_)),
        panels_(arena.Take<float>(kMostColumns * rank_)),
        sums_(arena.Take<float>(kTileRows * kWidth)) {}

  void Run(const AdapterJob& job, int64_t left, int64_t columns) {
    PackWeights(job.adapter, left, columns);
    for (int64_t top = 0; top < job.count; top += kTileRows)
      MultiplyTokens(job.tokens + top, std::min(kTileRows, job.count - top),
                     left, columns);
  }

 private:
  using Dot = WideningDot<DataType::kFloat32>;
  static constexpr int64_t kWidth = kPanelWidth<float>;
  static_assert(kWidth >=
                kTileRows);  // So that `lines_` also holds a tile's inputs.

  Words StagedLines() const {
    return {reinterpret_cast<char*>(lines_), rank_ * int64_t{sizeof(float)},
            sizeof(float)};
  }

  Panel<float> PanelAt(int64_t column, int64_t columns) const {
    return {panels_ + column * rank_, rank_,
            RoundUp(std::min(kWidth, columns - column), kLanes<float>)};
  }

  void PackWeights(int64_t adapter, int64_t left, int64_t columns) {
    const View2D weights = MatrixOf(slice_.stack, adapter);
    const bool is_dense = weights.stride == rank_ * weights.first.stride;
    for (int64_t column = 0; column < columns; column += kWidth) {
      const int64_t count = std::min(kWidth, columns - column);
      const int64_t step = is_dense ? count : 1;
      for (int64_t i = 0; i < count; i += step)
        Convert(weights[left + column + i], ViewOf(lines_ + i * rank_),
                step * rank_);
      const Panel<float> panel = PanelAt(column, columns);
      Transpose(StagedLines(), count, rank_, panel.data, panel.width);
    }
  }

  void MultiplyTokens(const int64_t* tokens, int64_t count, int64_t left,
                      int64_t columns) {
    for (int64_t i = 0; i < count; ++i)
      Convert(slice_.inputs[tokens[i]], ViewOf(lines_ + i * rank_), rank_);
    for (int64_t column = 0; column < columns; column += kWidth) {
      const Panel<float> panel = PanelAt(column, columns);
      MultiplyPanel<Dot>(StagedLines(), count, panel, Sums::kSet, sums_);
      VisitDataType<kHalfAndSingle>(
          slice_.out.first.dtype, [&](auto dtype) HWY_ATTR {
            for (int64_t i = 0; i < count; ++i) {
              WriteSums<dtype()>(sums_ + i * panel.width,
                                 slice_.out[tokens[i]].From(left + column),
                                 std::min(kWidth, columns - column));
            }
          });
    }
  }

  template <DataType kDtype>
  HWY_INLINE void WriteSums(float* sums, View1D out, int64_t count) const {
    if (!slice_.adds) return Convert(ViewOf(sums), out, count);
    Buffer buffer;
    auto* const row =
        const_cast<Element<kDtype>*>(AsArray<kDtype>(out, count, buffer));
    Transform(Plus(), count, Stores::kCached, row, row, sums);
    if (!out.IsArrayOf(kDtype)) Convert(buffer.As(kDtype), out, count);
  }

  const Slice& slice_;
  int64_t rank_;
  float *lines_, *panels_, *sums_;
};

Status Expand(const Slice& slice, Span<AdapterJob> jobs) {
  const int64_t columns = slice.stack.size(-2), rank = slice.stack.size(-1);
  const int64_t ranges = DivideUp(columns, kMostColumns);
  Arena sizes;
  ExpandTask(slice, sizes);
  return RunTasks(jobs.size() * ranges,
                  1.0 * CostOf(jobs) * columns * (rank / 32 + 1), sizes.bytes(),
                  [&](int64_t task, Arena arena) HWY_ATTR {
                    const int64_t left = task % ranges * kMostColumns;
                    ExpandTask(slice, arena)
                        .Run(jobs[task / ranges], left,
                             std::min(kMostColumns, columns - left));
                  });
}

class LoraExpandKernel final : public Kernel<LoraExpand> {
 public:
  explicit LoraExpandKernel(const Args&) {}

  Status Run(const Args& args) const override {
    if (args.output_tensor.numel() == 0) return {};
    Scratch scratch(Scratch::kOfCall);
    INFINI_OPS_ASSIGN_OR_RETURN(jobs, JobsOf(args.token_lora_mapping, scratch));
    View2D out = View2D::Of(args.output_tensor);
    out.first = out.first.From(args.offset_start);
    int64_t slice = 0;
    for (const Tensor& stack : args.lora_b_weights) {
      INFINI_OPS_RETURN_IF_ERROR(Expand(
          {MatrixOf(args.inputs, slice++), stack, out, args.add_inputs}, jobs));
      out.first = out.first.From(stack.size(-2));
    }
    return {};
  }
};

INFINI_OPS_END_KERNEL
