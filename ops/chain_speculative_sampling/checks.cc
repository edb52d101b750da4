#include <cstdint>

#include "infini/ops/chain_speculative_sampling.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

StatusOr<ChainSpeculativeSampling::Outputs> ChainSpeculativeSampling::Check(
    const Args& args) {
  const Tensor& draft = args.draft_probs;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("draft_probs", draft, 3));
  const int64_t rows = draft.size(0), drafts = draft.size(1),
                tokens = draft.size(2);
  constexpr int64_t kMost = int64_t{1} << 30;
  if (tokens < 1 || tokens > kMost || rows > kMost || drafts > kMost) {
    return InvalidArgument(
        "`draft_probs` must have a token, and no size above 2^30; got shape ",
        draft.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("draft_token_ids", args.draft_token_ids, {rows, drafts}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("target_probs", args.target_probs,
                                        {rows, drafts + 1, tokens}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("maybe_output_accepted_token_num",
                                        args.maybe_output_accepted_token_num,
                                        {rows}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("maybe_output_emitted_draft_token_num",
                 args.maybe_output_emitted_draft_token_num, {rows}));
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("seed", args.seed, rows));
  INFINI_OPS_RETURN_IF_ERROR(CheckOneOrEach("offset", args.offset, rows));
  return OutputsOf(args, args.draft_token_ids.dtype());
}

Status ChainSpeculativeSampling::CheckValues(const Args& args) {
  return CheckIndexes("draft_token_ids", args.draft_token_ids, -1,
                      args.draft_probs.size(2));
}

}  // namespace infini::ops
