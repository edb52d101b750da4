// A thread convolves a few channels over one chunk of a sequence. Only that of
// the first chunk reads the state, and so it is the one to write it.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/recurrent/gpu/chunks.cuh"
#include "ops/kernels/recurrent/gpu/floats.cuh"
#include "ops/kernels/recurrent/gpu/kernels.h"
#include "ops/kernels/recurrent/gpu/staging.h"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kChannels = View4D::kPackSize;  // Of a sliding window.
constexpr int kChunkTokens = 32;

struct ConvOperands {
  explicit ConvOperands(const CausalConv& conv)
      : channels(conv.channels()),
        width(conv.width()),
        has_silu(conv.has_silu),
        weight(conv.weight),
        bias(conv.bias),
        states(conv.states),
        x(conv.x),
        out(conv.out) {}

  int channels, width;
  bool has_silu;
  View4D weight, bias, states, x, out;
};

// A thread's filters, and the inputs that they still need.
template <class T, int kWidth>
class SlidingWindow {
 public:
  using Channels = Pack<T, kChannels>;
  static constexpr int kHistory = kWidth - 1;

  INFINI_OPS_INLINE SlidingWindow(const ConvOperands& conv, uint32_t channel)
      : conv_(conv), channel_(channel) {
    const auto* const filters =
        reinterpret_cast<const Channels*>(conv.weight.At(0, channel));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) filters_[i] = filters[i];
    if (conv.bias.data) bias_ = Channels::Load(conv.bias.At(channel));
  }

  // For a tensor that is in packs.
  INFINI_OPS_INLINE char* In(const View4D& tensor, int row, int token) const {
    return tensor.At(row, token) + channel_ * sizeof(T);
  }

  INFINI_OPS_INLINE void Run(const Chunk& chunk, bool keeps_drafts) {
    constexpr int kTogether = 8;  // Loads that are under way at once.
    const RecurrentSequence& sequence = chunk.sequence;
    const int begin = sequence.begin + chunk.offset;
    if (chunk.offset > 0) {
      LoadHistory(sequence.row, begin);
    } else if (sequence.has_state) {
      LoadState(sequence.slot, sequence.last_accepted);
    }
    const char* x = In(conv_.x, sequence.row, begin);
    char* out = In(conv_.out, sequence.row, begin);
    int done = 0;
#pragma unroll 1
    for (; !keeps_drafts && done + kTogether <= chunk.length;
         done += kTogether) {
      Channels inputs[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i, x += conv_.x.strides[1])
        inputs[i] = Channels::Load(x);
#pragma unroll
      for (int i = 0; i < kTogether; ++i, out += conv_.out.strides[1])
        Slide(inputs[i]).Store(out);
    }
    Channels next = done < chunk.length ? Channels::Load(x) : Channels{};
#pragma unroll 1
    for (; done < chunk.length; ++done, out += conv_.out.strides[1]) {
      const Channels inputs = next;
      if (done + 1 < chunk.length)
        next = Channels::Load(x += conv_.x.strides[1]);
      // With drafts, the state keeps every input but the oldest.
      if (keeps_drafts && done > 0)
        StoreColumn(history_[0], sequence.slot, done - 1);
      Slide(inputs).Store(out);
    }
    if (chunk.offset > 0 || !conv_.states.data) return;
    if (chunk.length < sequence.length)
      LoadHistory(sequence.row, sequence.begin + sequence.length);
    StoreState(sequence.slot, keeps_drafts ? sequence.length - 1 : 0);
  }

  // These two move the history, from a state's column `first` on.
  INFINI_OPS_INLINE void LoadState(int slot, int first) {
    if (conv_.states.is_in_packs) {
#pragma unroll
      for (int i = 0; i < kHistory; ++i)
        history_[i] = Channels::Load(In(conv_.states, slot, first + i));
    } else {
#pragma unroll
      for (int i = 0; i < kHistory; ++i)
        history_[i] =
            LoadEach<T, kChannels>(Column(slot, first + i), kChannels);
    }
  }

  INFINI_OPS_INLINE void StoreState(int slot, int first) const {
#pragma unroll
    for (int i = 0; i < kHistory; ++i)
      StoreColumn(history_[i], slot, first + i);
  }

  // Returns the results for the next inputs.
  INFINI_OPS_INLINE Channels Slide(const Channels& inputs) {
    float sums[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      sums[c] = CastTo<float>(bias_[c]);
#pragma unroll
      for (int tap = 0; tap < kWidth; ++tap) {
        const int i = c * kWidth + tap;
        sums[c] = MulAdd(
            CastTo<float>(tap < kHistory ? history_[tap][c] : inputs[c]),
            CastTo<float>(filters_[i / kChannels][i % kChannels]), sums[c]);
      }
    }
#pragma unroll
    for (int i = 0; i < kHistory; ++i)
      history_[i] = i + 1 < kHistory ? history_[i + 1] : inputs;
    if (conv_.has_silu) {
#pragma unroll
      for (float& sum : sums) sum = SiluFunctor()(sum);
    }
    return Channels::From([&](int c) { return CastTo<T>(sums[c]); });
  }

 private:
  INFINI_OPS_INLINE View1D Column(int slot, int column) const {
    return {conv_.states.At(slot, column, channel_), conv_.states.strides[2],
            conv_.states.dtype};
  }

  INFINI_OPS_INLINE void StoreColumn(const Channels& inputs, int slot,
                                     int column) const {
    conv_.states.is_in_packs
        ? inputs.Store(In(conv_.states, slot, column))
        : StoreEach(inputs, Column(slot, column), kChannels);
  }

  // Loads the inputs before `token`.
  INFINI_OPS_INLINE void LoadHistory(int row, int token) {
#pragma unroll
    for (int i = 0; i < kHistory; ++i)
      history_[i] = Channels::Load(In(conv_.x, row, token - kHistory + i));
  }

  const ConvOperands& conv_;
  const uint32_t channel_;
  Channels filters_[kWidth];  // As they lie in memory, one after another.
  Channels bias_ = {}, history_[kHistory] = {};
};

INFINI_OPS_INLINE int ThreadNumber() {
  return blockIdx.x * kThreads + threadIdx.x;
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads, 6)
    SlidingWindowKernel(int64_t first, Chunks chunks, ConvOperands conv) {
  vendor::GridDependencySync();
  const int channel = ThreadNumber() * kChannels;
  if (channel >= conv.channels) return;
  SlidingWindow<T, kWidth> window(conv, channel);
  const Chunk chunk = chunks[first + blockIdx.z];
  if (chunk.length > 0) window.Run(chunk, chunks.sequences().keeps_drafts());
  chunks.ForEachPaddingToken(chunk, [&](int token) {
    Pack<T, kChannels>{}.Store(window.In(conv.out, chunk.sequence.row, token));
  });
}

// The same for a plain decode, which can load its token along with its slot.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    DecodeKernel(int64_t first, SlotView slots, ConvOperands conv) {
  const int row = first + blockIdx.z, channel = ThreadNumber() * kChannels;
  vendor::GridDependencySync();
  if (channel >= conv.channels) return;
  const auto index = slots.Of(row);
  SlidingWindow<T, kWidth> window(conv, channel);
  const auto inputs = Pack<T, kChannels>::Load(window.In(conv.x, row, 0));
  // Padding goes through the same steps, so that no load moves past a branch.
  const int slot = slots.Checked(index);
  if (slot != kNoSlot) window.LoadState(slot, 0);
  const auto results = window.Slide(inputs);
  (slot != kNoSlot ? results : Pack<T, kChannels>{})
      .Store(window.In(conv.out, row, 0));
  if (slot != kNoSlot) window.StoreState(slot, 0);
}

__global__ void __launch_bounds__(kThreads)
    DirectKernel(int64_t first, Chunks chunks, ConvOperands conv) {
  vendor::GridDependencySync();
  const int channel = ThreadNumber();
  if (channel >= conv.channels) return;
  const Chunk chunk = chunks[first + blockIdx.z];
  const RecurrentSequence& sequence = chunk.sequence;
  const int history = conv.width - 1;
  // Tokens count from the sequence's first. The state has those below 0.
  const auto input = [&](int token) {
    const bool is_new = token >= 0;
    const int column = sequence.last_accepted + history + token;
    return PendingFloat(
               is_new ? conv.x.At(sequence.row, sequence.begin + token, channel)
                      : conv.states.At(sequence.slot, column, channel),
               is_new ? conv.x.dtype : conv.states.dtype,
               is_new || sequence.has_state)
        .value();
  };
  const auto store = [&](float value, const View4D& to, int i, int j) {
    StoreFloat(value, to.At(i, j, channel), to.dtype);
  };

  const PendingFloat bias(conv.bias, channel);
  for (int i = chunk.offset; i < chunk.offset + chunk.length; ++i) {
    float sum = bias.value();
#pragma unroll 4
    for (int tap = 0; tap < conv.width; ++tap) {
      sum = MulAdd(input(i - history + tap),
                   PendingFloat(conv.weight, tap, channel).value(), sum);
    }
    store(conv.has_silu ? SiluFunctor()(sum) : sum, conv.out, sequence.row,
          sequence.begin + i);
  }
  if (chunk.offset == 0 && chunk.length > 0 && conv.states.data) {
    // Each input moves towards column 0, so none is overwritten unread.
    const int oldest =
        (chunks.sequences().keeps_drafts() ? 1 : sequence.length) - history;
#pragma unroll 1
    for (int i = oldest; i < sequence.length; ++i)
      store(input(i), conv.states, sequence.slot, i - oldest);
  }
  chunks.ForEachPaddingToken(
      chunk, [&](int token) { store(0, conv.out, sequence.row, token); });
}

// Whether a sequence may be worth several threads. The bits do not depend on
// it.
bool IsCut(const CausalConv& conv) {
  const Sequences& all = conv.sequences;
  // A decode, which has states by default, has a token for most sequences.
  const bool is_packed_decode =
      all.starts.defined() && all.has_states_by_default;
  const int64_t others = is_packed_decode ? all.count() - 1 : 0;
  return all.kept == 0 && all.tokens - others > kChunkTokens;
}

Chunks ChunksOf(const CausalConv& conv) {
  // Shorter chunks read more inputs twice, but let a short prompt fill the
  // card.
  constexpr int64_t kFewInputs = 1 << 24;
  int size = conv.x.numel() <= kFewInputs ? kChunkTokens / 2 : kChunkTokens;
  while (size < conv.width()) size *= 2;
  return {conv.sequences, IsCut(conv) ? size : Chunks::kWhole};
}

// Neighbouring threads take neighbouring channels, so a prompt in another
// layout is transposed. Inputs that are read again must not be overwritten by
// then.
Staging<CausalConv> StagingOf(const CausalConv& conv, bool rereads) {
  Staging staging(conv);
  const bool is_cut = IsCut(conv);
  if ((is_cut && !IsInPacks(conv.x, kChannels)) ||
      ((is_cut || rereads) && conv.x.data() == conv.out.data()))
    staging.Add(&CausalConv::x);
  if (is_cut && !IsInPacks(conv.out, kChannels)) staging.Add(&CausalConv::out);
  return staging;
}

// `sequences` tells each of `count` items its tokens.
template <class View>
Status LaunchOver(const CausalConv& conv, int thread_channels,
                  void (*kernel)(int64_t, View, ConvOperands), int64_t count,
                  const View& sequences) {
  if (conv.channels() > Sequences::kMost) {
    return Failure(StatusCode::kUnimplemented,
                   "on a GPU, `x` must have at most 2^30 channels, got ",
                   conv.channels());
  }
  return LaunchForEach(count,
                       DivideUp(conv.channels(), kThreads * thread_channels),
                       conv.x.device().index(), kernel, kThreads, 0, sequences,
                       ConvOperands(conv));
}

template <class T, int kWidth>
Status Slide(const CausalConv& conv, char* /*scratch*/) {
  if (conv.sequences.IsPlainDecode()) {
    return LaunchOver(conv, kChannels, DecodeKernel<T, kWidth>,
                      conv.sequences.count(), SlotView(conv.sequences));
  }
  const Chunks chunks = ChunksOf(conv);
  return LaunchOver(conv, kChannels, SlidingWindowKernel<T, kWidth>,
                    chunks.count(), chunks);
}

template <class T>
auto SlideOf(int width) {
  return width == 3 ? Slide<T, 3> : Slide<T, 4>;
}

}  // namespace

bool SupportsSlidingWindow(const CausalConv& conv) {
  const DataType dtype = conv.x.dtype();
  const Tensor &weight = conv.weight, &bias = conv.bias, &states = conv.states;
  const bool has_dense_filters =
      weight.dtype() == dtype && weight.stride(0) == 1 &&
      weight.stride(1) == conv.width() &&
      reinterpret_cast<uintptr_t>(weight.data()) % (kChannels * 2) == 0;
  return kHalves.contains(dtype) && (conv.width() == 3 || conv.width() == 4) &&
         conv.channels() % kChannels == 0 && has_dense_filters &&
         (!bias.defined() ||
          (bias.dtype() == dtype && IsInPacks(bias, kChannels))) &&
         (!states.defined() || states.dtype() == dtype) &&
         (IsCut(conv) ||
          (IsInPacks(conv.x, kChannels) && IsInPacks(conv.out, kChannels)));
}

size_t SlidingWindowWorkspace(const CausalConv& conv) {
  return StagingOf(conv, /*rereads=*/false).WorkspaceSize();
}

Status RunSlidingWindow(const CausalConv& conv) {
  return StagingOf(conv, /*rereads=*/false)
      .Run(conv.x.dtype() == DataType::kFloat16
               ? SlideOf<vendor::Float16>(conv.width())
               : SlideOf<vendor::BFloat16>(conv.width()));
}

size_t DirectCausalConvWorkspace(const CausalConv& conv) {
  return StagingOf(conv, /*rereads=*/true).WorkspaceSize();
}

Status RunDirectCausalConv(const CausalConv& conv) {
  const Chunks chunks = ChunksOf(conv);
  return StagingOf(conv, /*rereads=*/true)
      .Run([&](const CausalConv& staged, char*) {
        return LaunchOver(staged, 1, DirectKernel, chunks.count(), chunks);
      });
}

}  // namespace infini::ops::gpu
