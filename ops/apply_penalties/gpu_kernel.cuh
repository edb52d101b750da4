// A block takes a slice of a row's vocabulary, and counts its tokens in shared
// memory. So only the logits of listed tokens are touched, each once.

#include <cstdint>

#include "ops/apply_penalties/penalties.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kThreads = 512;
constexpr int kSliceSize = 15 * kThreads;  // It fills 45 KiB.
constexpr uint32_t kInPrompt = 1u << 31;   // The bits below count the output.

struct Problem {
  View2D logits;
  View2D prompts;
  View2D outputs;
  int64_t rows;
  int64_t vocab;
  int64_t prompt_length;
  int64_t output_length;
  int64_t slices;
  Penalties penalties;
};

// Calls `visit(place, is_in_prompt)` for the row's tokens from `begin` up to
// `end`, with their places from `begin`.
template <class Visit>
INFINI_OPS_INLINE void ForEachToken(const Problem& problem, int64_t row,
                                    int64_t begin, int64_t end, Visit visit) {
  constexpr int kInFlight = 5;
  const View1D prompt = problem.prompts[row], output = problem.outputs[row];
  const int64_t border = problem.prompt_length,
                length = border + problem.output_length;
#pragma unroll 1
  for (int64_t first = threadIdx.x; first < length;
       first += kInFlight * kThreads) {
    int64_t tokens[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int64_t at = first + i * kThreads;
      const View1D token =
          at < border ? prompt.From(at) : output.From(at - border);
      tokens[i] = at < length ? IndexAt(token) : -1;
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (begin <= tokens[i] && tokens[i] < end)
        visit(tokens[i] - begin, first + i * kThreads < border);
    }
  }
}

__global__ void __launch_bounds__(kThreads) Penalize(const Problem problem) {
  __shared__ uint32_t counts[kSliceSize];
  __shared__ uint16_t seen[kSliceSize];
  __shared__ int seen_count;
  vendor::GridDependencySync();
  for (int64_t task = blockIdx.x; task < problem.rows * problem.slices;
       task += gridDim.x) {
    const int64_t row = task / problem.slices,
                  begin = (task - row * problem.slices) * kSliceSize,
                  end = begin + kSliceSize;
#pragma unroll
    for (int i = 0; i < kSliceSize; i += kThreads) counts[i + threadIdx.x] = 0;
    if (threadIdx.x == 0) seen_count = 0;
    __syncthreads();
    ForEachToken(problem, row, begin, end < problem.vocab ? end : problem.vocab,
                 [&](int place, bool is_in_prompt) {
                   const uint32_t before =
                       is_in_prompt ? atomicOr(&counts[place], kInPrompt)
                                    : atomicAdd(&counts[place], 1);
                   if (before == 0) seen[atomicAdd(&seen_count, 1)] = place;
                 });
    __syncthreads();
    const View1D logits = problem.logits[row].From(begin);
#pragma unroll 1
    for (int i = threadIdx.x; i < seen_count; i += kThreads) {
      char* const address = logits.From(seen[i]).data;
      const float logit = LoadAs<float, kHalfAndSingle>(address, logits.dtype);
      StoreAs<kHalfAndSingle>(
          problem.penalties.Of(row).Apply(logit, counts[seen[i]] & ~kInPrompt),
          address, logits.dtype);
    }
    __syncthreads();
  }
}

class ApplyPenaltiesKernel final : public Kernel<ApplyPenalties> {
 public:
  explicit ApplyPenaltiesKernel(const Args&) {}

  Status Run(const Args& args) const override {
    const Tensor &prompts = args.prompt_tokens_tensor,
                 &outputs = args.output_tokens_tensor;
    if (args.logits.numel() == 0 || prompts.numel() + outputs.numel() == 0)
      return {};
    const int64_t rows = args.logits.size(0), vocab = args.logits.size(1);
    const Problem problem{View2D::Of(args.logits),
                          View2D::Of(prompts),
                          View2D::Of(outputs),
                          rows,
                          vocab,
                          prompts.size(1),
                          outputs.size(1),
                          DivideUp(vocab, kSliceSize),
                          Penalties(args)};
    return Launch(args.logits.device().index(), Penalize,
                  GridFor(rows * problem.slices), kThreads, problem);
  }
};

INFINI_OPS_END_KERNEL
