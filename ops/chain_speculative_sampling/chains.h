// No include guard: the CPU backend reads this once per instruction set.
#include <cfloat>
#include <cstdint>

#include "infini/ops/chain_speculative_sampling.h"
#include "ops/kernels/sampling/setting.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

using Chain = ChainSpeculativeSampling;

// NaN and negative numbers count as 0, and infinity as the largest float.
INFINI_OPS_INLINE float AsProb(float x) {
  return x > 0 ? x < FLT_MAX ? x : FLT_MAX : 0;
}

INFINI_OPS_INLINE float ProbAt(View1D probs, int64_t token) {
  return AsProb(LoadAs<double>(probs.From(token).data, probs.dtype));
}

// From [0, 1). A chain's draw 0 is for its last token, so that padding cannot
// change it. The others are for its drafts.
INFINI_OPS_INLINE double Uniform(const RandomStream& stream, uint32_t draw) {
  // The sampler that drew the drafts never sets this bit of its step.
  constexpr uint32_t kOwn = 1u << 31;
  return (stream[kOwn | draw] >> 11) * 0x1p-53;
}

// A call's arguments, as a kernel's parameter.
struct Chains {
  explicit Chains(const Chain::Args& args)
      : p(View3D::Of(args.target_probs)),
        q(View3D::Of(args.draft_probs)),
        ids(View2D::Of(args.draft_token_ids)),
        out(View2D::Of(args.out)),
        accepted(View1D::Along(args.maybe_output_accepted_token_num)),
        emitted(View1D::Along(args.maybe_output_emitted_draft_token_num)),
        rows(args.draft_probs.size(0)),
        drafts(args.draft_probs.size(1)),
        tokens(args.draft_probs.size(2)),
        seeds(args.seed, args.offset) {}

  // -1 where the chain has none.
  INFINI_OPS_INLINE int DraftAt(int row, int step) const {
    const int64_t token = step < drafts ? IndexAt(ids[row], step) : -1;
    return 0 <= token && token < tokens ? token : -1;
  }

  // Whatever became of the drafts before it.
  INFINI_OPS_INLINE bool Passes(int row, int step,
                                const RandomStream& stream) const {
    const int token = DraftAt(row, step);
    return token >= 0 &&
           Uniform(stream, step + 1) * ProbAt(q[row][step], token) <
               ProbAt(p[row][step], token);
  }

  static INFINI_OPS_INLINE void AddTo(View1D counter, int row, uint64_t count) {
    if (counter.data) SetIndex(counter, row, IndexAt(counter, row) + count);
  }

  View3D p;
  View3D q;
  View2D ids;
  View2D out;
  View1D accepted;
  View1D emitted;
  int rows;
  int drafts;
  int tokens;
  Seeds seeds;
};

INFINI_OPS_END_KERNEL
