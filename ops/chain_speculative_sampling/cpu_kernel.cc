#include <algorithm>
#include <cstdint>
#include <numeric>

#include "ops/chain_speculative_sampling/chains.h"
#include "ops/kernels/sampling/cpu/probs-inl.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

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

void VerifyRow(const Chains& chains, int row, double* sums) {
  const RandomStream stream = chains.seeds.For(row);
  const View1D out = chains.out[row];
  int emitted = 0;
  for (; chains.Passes(row, emitted, stream); ++emitted)
    SetIndex(out, emitted, chains.DraftAt(row, emitted));
  int accepted = emitted;
  for (int step = emitted + 1; step <= chains.drafts; ++step) {
    SetIndex(out, step, -1);
    accepted += chains.Passes(row, step, stream);
  }
  Chains::AddTo(chains.accepted, row, accepted);
  Chains::AddTo(chains.emitted, row, emitted);

  const auto draw = [&](const View1D& q) {
    const Residual residual{chains.p[row][emitted], q, chains.tokens};
    return residual.Draw(Uniform(stream, 0), sums);
  };
  const bool is_rejected = chains.DraftAt(row, emitted) >= 0;
  const int64_t token = is_rejected ? draw(chains.q[row][emitted]) : -1;
  SetIndex(out, emitted, token >= 0 ? token : std::max<int64_t>(draw({}), 0));
}

class ChainSpeculativeSamplingKernel final : public Kernel<Chain> {
 public:
  explicit ChainSpeculativeSamplingKernel(const Args&) {}

  Status Run(const Args& args) const override {
    const Chains chains(args);
    const int64_t blocks = DivideUp(chains.tokens, kBlock);
    return RunTasks(chains.rows, 1.0 * chains.rows * chains.tokens,
                    blocks * sizeof(double), [&](int64_t row, Arena arena) {
                      VerifyRow(chains, row, arena.Take<double>(blocks));
                    });
  }
};

INFINI_OPS_END_KERNEL
