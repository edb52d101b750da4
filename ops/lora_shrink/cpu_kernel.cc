// The grouped GEMM's kernels would pack the tokens anew for each slice, and for
// only a rank of columns. Here all slices' weights are one panel, and the
// tokens are read once, where they lie.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "infini/ops/lora_shrink.h"
#include "ops/kernels/lora/adapters.h"
#include "ops/kernels/lora/cpu/jobs.h"
#include "platforms/cpu/pack-inl.h"
#include "platforms/cpu/skinny_gemm-inl.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// Each slice's rank is cut into blocks of a vector's lanes.
constexpr int64_t kBlockRank = kLanes<float>;

int64_t BlocksOfSlice(const LoraShrink::Args& args) {
  return DivideUp(args.output_tensor.size(2), kBlockRank);
}

// A job's tokens, times as many blocks as a panel holds.
template <class Dot>
class ShrinkTask {
  using T = typename Dot::T;

 public:
  ShrinkTask(const LoraShrink::Args& args, Arena& arena)
      : args_(args),
        inputs_(View2D::Of(args.inputs)),
        k_(args.inputs.size(1)),
        sums_(arena.Take<float>(AdapterJob::kMostTokens * kPanelWidth<float>)),
        panel_(arena.Take<float>(kMostDepth * kPanelWidth<float>)),
        words_(arena.Take<float>(kMostDepth *
                                 std::max(RowsAtOnce<Dot>(), kBlockRank))),
        lines_(arena.Take<T>((kSkinnyRows + kLines) * k_)) {}

  void Run(const AdapterJob& job, int64_t first_block, int64_t count) {
    const int64_t of_slice = BlocksOfSlice(args_);
    Block blocks[kTileVectors];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t slice = (first_block + i) / of_slice;
      const int64_t top = (first_block + i) % of_slice * kBlockRank;
      const Tensor& stack = args_.lora_a_weights[slice];
      const View2D weights = MatrixOf(stack, job.adapter);
      const View2D out = MatrixOf(args_.output_tensor, slice);
      blocks[i] = {{weights[top], weights.stride,
                    std::min(kBlockRank, stack.size(-2) - top), k_},
                   {out.first.From(top), out.stride}};
    }
    const Span<Block> some(blocks, count);
    job.count <= kSkinnyRows && !is_batch_invariant()
        ? MultiplyLines(job, some)
        : MultiplyPanels(job, some);
    WriteSums(job, some);
  }

 private:
  static constexpr int64_t kMostDepth = 1024;  // The words of a step along K.

  struct Block {
    Lines weights;
    View2D out;
  };

  // Returns `line` where it lies if it is an array, and else as line `place`.
  const T* AsLine(View1D line, int64_t place) {
    return line.IsArrayOf(Dot::kInMemory) ? reinterpret_cast<T*>(line.data)
                                          : CopyLine(line, place);
  }

  const T* CopyLine(View1D line, int64_t place) {
    T* const copy = lines_ + place * k_;
    Convert(line, {reinterpret_cast<char*>(copy), sizeof(T), Dot::kInMemory},
            k_);
    return copy;
  }

  // For few tokens, the weights are not worth packing.
  void MultiplyLines(const AdapterJob& job, Span<Block> blocks) {
    for (int64_t i = 0; i < job.count; ++i) CopyLine(inputs_[job.tokens[i]], i);
    const Rows<const T> rows{lines_, k_ * SizeOf(Dot::kInMemory)};
    Rows<float> sums{sums_, static_cast<int64_t>(blocks.size() * kBlockRank *
                                                 sizeof(float))};
    for (const Block& block : blocks) {
      const Lines& weights = block.weights;
      for (int64_t first = 0; first < weights.count; first += kLines) {
        LineGroup<T> group;
        for (int j = 0; j < kLines; ++j)
          group[j] = AsLine(weights[std::min(first + j, weights.count - 1)],
                            kSkinnyRows + j);
        DotLines<Dot>(rows, job.count, group, group, k_, sums.From(0, first));
      }
      sums = sums.From(0, kBlockRank);
    }
  }

  void MultiplyPanels(const AdapterJob& job, Span<Block> blocks) {
    constexpr int64_t kStep = kMostDepth * Dot::kPerWord;
    const int64_t width = blocks.size() * kBlockRank, group = RowsAtOnce<Dot>();
    for (int64_t start = 0; start == 0 || start < k_; start += kStep) {
      const int64_t length = std::min(kStep, k_ - start);
      const Panel<float> panel{panel_, WordsIn<Dot>(length), width};
      float* to = panel_;
      for (const Block& block : blocks) {
        const Lines part = block.weights.Part(0, kBlockRank, start, length);
        Transpose(AsWords<Dot>(part, words_), part.count, panel.depth, to,
                  width);
        to += kBlockRank;
      }
      for (int64_t top = 0; top < job.count; top += group) {
        const int64_t count = std::min(group, job.count - top);
        MultiplyPanel<Dot>(InputsOf(job.tokens + top, count, start, length),
                           count, panel, start == 0 ? Sums::kSet : Sums::kAdd,
                           sums_ + top * width);
      }
    }
  }

  // A prompt's tokens follow each other, and need no copy.
  Words InputsOf(const int64_t* tokens, int64_t count, int64_t start,
                 int64_t length) {
    if (tokens[count - 1] - tokens[0] == count - 1)
      return AsWords<Dot>(
          {inputs_[tokens[0]].From(start), inputs_.stride, count, length},
          words_);
    const int64_t depth = WordsIn<Dot>(length);
    for (int64_t i = 0; i < count; ++i)
      StageLine<Dot>(inputs_[tokens[i]].From(start), length,
                     words_ + i * depth);
    return {reinterpret_cast<char*>(words_), depth * int64_t{sizeof(float)},
            sizeof(float)};
  }

  void WriteSums(const AdapterJob& job, Span<Block> blocks) const {
    const auto scaling = Splat<Vector<float>>(args_.scaling);
    float* sums = sums_;
    for (int64_t i = 0; i < job.count; ++i) {
      for (const Block& block : blocks) {
        Store(Load(sums) * scaling, sums, kBlockRank);
        Convert(ViewOf(sums), block.out[job.tokens[i]], block.weights.count);
        sums += kBlockRank;
      }
    }
  }

  const LoraShrink::Args& args_;
  View2D inputs_;
  int64_t k_;
  float *sums_, *panel_, *words_;
  T* lines_;
};

template <class Dot>
Status Shrink(const LoraShrink::Args& args, Span<AdapterJob> jobs) {
  const int64_t blocks = args.output_tensor.size(0) * BlocksOfSlice(args);
  const int64_t panels = DivideUp(blocks, kTileVectors);
  Arena sizes;
  ShrinkTask<Dot>(args, sizes);
  return RunTasks(jobs.size() * panels,
                  1.0 * CostOf(jobs) * blocks * args.inputs.size(1),
                  sizes.bytes(), [&](int64_t task, Arena arena) HWY_ATTR {
                    const int64_t first = task % panels * kTileVectors;
                    ShrinkTask<Dot>(args, arena)
                        .Run(jobs[task / panels], first,
                             std::min<int64_t>(kTileVectors, blocks - first));
                  });
}

void ClearTokensWithNoAdapter(const LoraShrink::Args& args) {
  const Tensor& out = args.output_tensor;
  const View1D adapters = View1D::Along(args.token_lora_mapping);
  float zero = 0;
  for (int64_t token = 0; token < out.size(1); ++token) {
    if (IndexAt(adapters, token) >= 0) continue;
    for (int64_t slice = 0; slice < out.size(0); ++slice) {
      Convert({reinterpret_cast<char*>(&zero), 0, out.dtype()},
              MatrixOf(out, slice)[token], out.size(2));
    }
  }
}

class LoraShrinkKernel final : public Kernel<LoraShrink> {
 public:
  explicit LoraShrinkKernel(const Args&) {}

  Status Run(const Args& args) const override {
    if (args.output_tensor.numel() == 0) return {};
    Scratch scratch(Scratch::kOfCall);
    INFINI_OPS_ASSIGN_OR_RETURN(jobs, JobsOf(args.token_lora_mapping, scratch));
    ClearTokensWithNoAdapter(args);
    return VisitDot(args.inputs.dtype(), [&](auto dot) HWY_ATTR -> Status {
      if constexpr (std::is_same_v<typename decltype(dot)::Sum, float>)
        return Shrink<decltype(dot)>(args, jobs);
      return {};
    });
  }
};

INFINI_OPS_END_KERNEL
