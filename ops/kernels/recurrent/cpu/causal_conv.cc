#include "ops/kernels/recurrent/causal_conv.h"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/recurrent/cpu/moves.h"
#include "ops/kernels/recurrent/views.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/recurrent/cpu/causal_conv.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/activation/functors.h"

INFINI_OPS_BEGIN_KERNEL

using V = Vector<float>;

// Some channels of the convolution. They slide over a window of floats, in
// which each row is a token: `width - 1` earlier ones, and then new ones.
class Channels {
 public:
  static constexpr int64_t kMost = 256;

  static int64_t ScratchBytes(const CausalConv& conv) {
    return (2 * conv.width() + kTokens) * kStride * sizeof(float);
  }

  Channels(const CausalConv& conv, int64_t first, Arena arena)
      : conv_(conv),
        first_(first),
        count_(std::min(kMost, conv.channels() - first)),
        history_(conv.width() - 1),
        weight_(arena.Take<float>(conv.width() * kStride)),
        bias_(arena.Take<float>(kStride)),
        window_(arena.Take<float>((history_ + kTokens) * kStride)) {
    ConvertMatrix(MatrixAt(conv.weight, 0, {0, first}),
                  FloatRows(weight_, kStride), conv.width(), count_);
    std::fill_n(bias_, count_, 0);
    if (conv.bias.defined())
      Convert(RowAt(conv.bias, {first}), ViewOf(bias_), count_);
  }

  // A decode's runs of channels are too short for the processor to foresee.
  void PrefetchStart(const RecurrentSequence& sequence) const {
    if (sequence.is_padding() || sequence.length == 0) return;
    for (const Tensor* tokens : {&conv_.x, &conv_.out})
      Prefetch(RowAt(*tokens, {sequence.row, sequence.begin, first_}), count_);
    for (int64_t i = 0; sequence.has_state && i < history_; ++i)
      Prefetch(RowAt(conv_.states,
                     {sequence.slot, sequence.last_accepted + i, first_}),
               count_);
  }

  void Run(const RecurrentSequence& sequence) {
    if (sequence.is_padding() || sequence.length == 0) return;
    const auto state = [&](int64_t column) {
      return MatrixAt(conv_.states, 1, {sequence.slot, column, first_});
    };
    const bool keeps_all = conv_.sequences.kept > 0;
    if (sequence.has_state) {
      ConvertMatrix(state(sequence.last_accepted), Window(0), history_, count_);
    } else {
      std::fill_n(window_, history_ * kStride, 0);
    }
    if (keeps_all) ConvertMatrix(Window(1), state(0), history_ - 1, count_);
    for (int64_t done = 0; done < sequence.length; done += kTokens) {
      const int64_t tokens = std::min(kTokens, sequence.length - done);
      const auto part = [&](const Tensor& tensor) {
        return MatrixAt(tensor, 1,
                        {sequence.row, sequence.begin + done, first_});
      };
      ConvertMatrix(part(conv_.x), Window(history_), tokens, count_);
      if (keeps_all)
        ConvertMatrix(Window(history_), state(history_ - 1 + done), tokens,
                      count_);
      Slide(tokens);
      ConvertMatrix(Window(0), part(conv_.out), tokens, count_);
      std::copy_n(window_ + tokens * kStride, history_ * kStride, window_);
    }
    if (conv_.states.defined() && !keeps_all)
      ConvertMatrix(Window(0), state(0), history_, count_);
  }

 private:
  static constexpr int64_t kTokens = 64;
  // An odd number of cache lines, so that a column spreads over the cache.
  static constexpr int64_t kStride = kMost + kCacheLine / sizeof(float);

  View2D Window(int64_t row) const {
    return FloatRows(window_ + row * kStride, kStride);
  }

  // Each result replaces the oldest of its inputs, which no later one needs.
  void Slide(int64_t tokens) const {
    for (float* row = window_; tokens-- > 0; row += kStride) {
      ForEachVector<kLanes<float>>(
          count_, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            V sum = Load(bias_ + i, lanes);
            for (int64_t tap = 0; tap <= history_; ++tap) {
              sum = MulAdd(Load(row + tap * kStride + i, lanes),
                           Load(weight_ + tap * kStride + i, lanes), sum);
            }
            Store(conv_.has_silu ? SiluFunctor()(sum) : sum, row + i, lanes);
          });
    }
  }

  const CausalConv& conv_;
  const int64_t first_, count_, history_;
  float *const weight_, *const bias_, *const window_;
};

Status Convolve(const CausalConv& conv) {
  constexpr int64_t kSequences = 16;  // That share a task's weights.
  constexpr double kCost = 4;  // Of a result, in elements of a plain loop.
  const SequenceView sequences(conv.sequences);
  ZeroPadding(sequences, Unsqueezed(conv.out, 2));
  const int64_t count = sequences.count();
  const int64_t parts = DivideUp(conv.channels(), Channels::kMost);
  return RunTasks(
      parts * DivideUp(count, kSequences), kCost * conv.out.numel(),
      Channels::ScratchBytes(conv), [&](int64_t task, Arena arena) HWY_ATTR {
        Channels channels(conv, task % parts * Channels::kMost, arena);
        const int64_t first = task / parts * kSequences;
        const int64_t end = std::min(first + kSequences, count);
        for (int64_t i = first; i < end; ++i) {
          if (i + 1 < end) channels.PrefetchStart(sequences[i + 1]);
          channels.Run(sequences[i]);
        }
      });
}

constexpr KernelEntry<CausalConv> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
    {"sliding_window", kAnyVariant, AnyProblem, NoWorkspace, Convolve,
     kBatchInvariant},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<CausalConv> CausalConvKernels() {
#define INFINI_OPS_IN_TARGET(space) space::kKernels
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
