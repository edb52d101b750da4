#include <cstdint>
#include <utility>

#include "ops/apply_penalties/penalties.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/vector-inl.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

// Calls `visit` on each token in a row of `lists` that is no padding.
template <class Visit>
void ForEachToken(const Tensor& lists, int64_t row, int64_t vocab,
                  Visit visit) {
  const int64_t length = lists.size(1);
  if (length == 0) return;
  const View1D list = View2D::Of(lists)[row];
  for (int64_t i = 0; i < length; ++i) {
    const int64_t token = IndexAt(list, i);
    if (0 <= token && token < vocab) visit(token);
  }
}

// Touches only the row's own tokens, in `logits` and in `counts`, which may
// start with anything.
template <class T>
void PenalizeRow(const ApplyPenalties::Args& args, int64_t row,
                 int64_t* counts) {
  constexpr int64_t kDone = -1;
  const RowPenalties penalties = Penalties(args).Of(row);
  const View1D logits = View2D::Of(args.logits)[row];
  const int64_t vocab = args.logits.size(1);
  const auto for_each_seen = [&](auto visit) {
    ForEachToken(args.prompt_tokens_tensor, row, vocab, visit);
    ForEachToken(args.output_tokens_tensor, row, vocab, visit);
  };
  for_each_seen([&](int64_t token) {
    counts[token] = 0;
    __builtin_prefetch(logits.From(token).data);
  });
  ForEachToken(args.output_tokens_tensor, row, vocab,
               [&](int64_t token) { ++counts[token]; });
  for_each_seen([&](int64_t token) {
    const int64_t count = std::exchange(counts[token], kDone);
    if (count == kDone) return;
    char* const address = logits.From(token).data;
    const float logit = hwy::ConvertScalarTo<float>(ReadAt<T>(address));
    WriteAt(address, hwy::ConvertScalarTo<T>(penalties.Apply(logit, count)));
  });
}

class ApplyPenaltiesKernel final : public Kernel<ApplyPenalties> {
 public:
  explicit ApplyPenaltiesKernel(const Args& args) {
    VisitDataType<ApplyPenalties::kDataTypes>(
        args.logits.dtype(),
        [&](auto dtype) { penalize_ = &PenalizeRow<Element<dtype()>>; });
  }

  Status Run(const Args& args) const override {
    constexpr double kCost = 16;  // Of a token, in elements of a plain loop.
    const int64_t tokens =
        args.prompt_tokens_tensor.numel() + args.output_tokens_tensor.numel();
    if (tokens == 0 || args.logits.numel() == 0) return {};
    const int64_t vocab = args.logits.size(1);
    return RunTasks(args.logits.size(0), kCost * tokens,
                    vocab * sizeof(int64_t), [&](int64_t row, Arena arena) {
                      penalize_(args, row, arena.Take<int64_t>(vocab));
                    });
  }

 private:
  void (*penalize_)(const Args&, int64_t, int64_t*) = nullptr;
};

INFINI_OPS_END_KERNEL
