#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>

#include "infini/ops/chain_speculative_sampling.h"
#include "ops/kernels/sampling/cpu/probs-inl.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/philox.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

using Chain = ChainSpeculativeSampling;

// The weights `max(p - q, 0)` of the tokens. A `q` with null data is 0.
struct Residual {
  // Returns the token that covers the share `uniform` of all the weight, or -1
  // if there is none. `sums` has room for a number for each block.
  int64_t Draw(double uniform, double* sums) const {
    HWY_ALIGN float weights[kBlock];
    const int64_t blocks = DivideUp(tokens, kBlock);
    for (int64_t i = 0; i < blocks; ++i)
      sums[i] = MassFrom(weights, LoadBlock(i, weights), 0);
    double point = uniform * std::accumulate(sums, sums + blocks, 0.0);
    const int64_t block = Pick(sums, blocks, point);
    if (block < 0) return -1;
    return block * kBlock + Pick(weights, LoadBlock(block, weights), point);
  }

  // Returns how many tokens the block has.
  int64_t LoadBlock(int64_t block, float* weights) const {
    using V = Vector<float>;
    const int64_t start = block * kBlock,
                  count = std::min(kBlock, tokens - start);
    LoadProbs(p.From(start), count, weights);
    if (!q.data) return count;
    Buffer buffer;
    Transform(
        [](V a, V b) INFINI_OPS_INLINE_LAMBDA {
          return hn::ZeroIfNegative(a - AsProbs(b));
        },
        count, Stores::kCached, weights, weights,
        AsArray<DataType::kFloat32>(q.From(start), count, buffer));
    return count;
  }

  // Returns the weight that covers `point`, and makes that relative to it.
  // Should rounding leave the point past them all, the last above 0 covers it.
  template <class T>
  static int64_t Pick(const T* weights, int64_t count, double& point) {
    while (count > 0 && weights[count - 1] == 0) --count;
    for (int64_t i = 0; i < count - 1; point -= weights[i++]) {
      if (point < weights[i]) return i;
    }
    return count - 1;
  }

  View1D p;
  View1D q;
  int64_t tokens;
};

// One row's draws from [0, 1): first for its last token, so that padding cannot
// change it, and then for each draft.
class Uniforms {
 public:
  // `entropy` stands for a seed that is left out.
  Uniforms(const Chain::Args& args, int64_t row, uint64_t entropy)
      : key_(OfRow(args.seed, row, entropy)),
        offset_(OfRow(args.offset, row, 0)),
        stream_(args.seed.tensor().defined() && args.seed.tensor().numel() != 1
                    ? 0
                    : row) {}

  double operator[](uint64_t step) const {
    // The sampler that drew the drafts never sets this bit of its counter.
    constexpr uint64_t kOwn = uint64_t{1} << 63;
    return (Philox(key_, offset_, kOwn | step << 32 | stream_) >> 11) * 0x1p-53;
  }

 private:
  static uint64_t OfRow(const Operand& setting, int64_t row, uint64_t absent) {
    if (!setting.tensor().defined()) return absent;
    const View1D view = OneOrEach(setting.tensor()).From(row);
    return LoadAs<int64_t>(view.data, view.dtype);
  }

  uint64_t key_;
  uint64_t offset_;
  uint64_t stream_;
};

View1D StepOf(const Tensor& probs, int64_t row, int64_t step) {
  View1D view = View2D::Of(probs)[row];
  view.data += step * ByteStride(probs, 1);
  return view;
}

void AddTo(const Tensor& counter, int64_t row, uint64_t count) {
  if (!counter.defined()) return;
  const View1D view = View1D::Along(counter);
  SetIndex(view, row, IndexAt(view, row) + count);
}

void VerifyRow(const Chain::Args& args, int64_t row, const Uniforms& uniforms,
               double* sums) {
  const int64_t drafts = args.draft_probs.size(1);
  const auto draft_at = [&](int64_t step) {
    return step < drafts ? IndexAt(View2D::Of(args.draft_token_ids)[row], step)
                         : -1;
  };
  const auto passes = [&](int64_t step) {
    const int64_t token = draft_at(step);
    if (token < 0) return false;
    float p, q;
    LoadProbs(StepOf(args.target_probs, row, step).From(token), 1, &p);
    LoadProbs(StepOf(args.draft_probs, row, step).From(token), 1, &q);
    return uniforms[step + 1] * q < p;
  };
  const View1D out = View2D::Of(args.out)[row];
  int64_t emitted = 0;
  for (; passes(emitted); ++emitted) SetIndex(out, emitted, draft_at(emitted));
  int64_t accepted = emitted;
  for (int64_t step = emitted + 1; step <= drafts; ++step) {
    SetIndex(out, step, -1);
    accepted += passes(step);
  }
  AddTo(args.maybe_output_accepted_token_num, row, accepted);
  AddTo(args.maybe_output_emitted_draft_token_num, row, emitted);

  const auto draw = [&](const View1D& q) {
    const Residual residual{StepOf(args.target_probs, row, emitted), q,
                            args.target_probs.size(2)};
    return residual.Draw(uniforms[0], sums);
  };
  const bool is_rejected = draft_at(emitted) >= 0;
  const int64_t token =
      is_rejected ? draw(StepOf(args.draft_probs, row, emitted)) : -1;
  SetIndex(out, emitted, token >= 0 ? token : std::max<int64_t>(draw({}), 0));
}

class ChainSpeculativeSamplingKernel final : public Kernel<Chain> {
 public:
  explicit ChainSpeculativeSamplingKernel(const Args&) {}

  Status Run(const Args& args) const override {
    uint64_t entropy = 0;
    if (!args.seed.tensor().defined()) {
      // Unlike a generator's state, this is not the same in a forked child.
      thread_local std::random_device source;
      entropy = uint64_t{source()} << 32 | source();
    }
    const int64_t rows = args.out.size(0), tokens = args.target_probs.size(2);
    const int64_t blocks = DivideUp(tokens, kBlock);
    return RunTasks(rows, 1.0 * rows * tokens, blocks * sizeof(double),
                    [&](int64_t row, Arena arena) {
                      VerifyRow(args, row, Uniforms(args, row, entropy),
                                arena.Take<double>(blocks));
                    });
  }
};

INFINI_OPS_END_KERNEL
