// Many blocks find a row's group maxima and, where that is needed, weigh all of
// it. Then a block makes each draw, and another writes its log-probabilities.

#include <cstdint>

#include "ops/kernels/sampling/gpu/ranking.cuh"
#include "ops/top_k_top_p_sampling_from_logits/gpu_candidates.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

// A row's sums are the mass of each stripe, and then its whole mass with no
// temperature.
constexpr int kPlainMass = kStripes;

__global__ void __launch_bounds__(kThreads, 2)
    WeighStripes(const Draws draws, const Rows rows, const int parts) {
  const int row = blockIdx.x / parts, part = blockIdx.x % parts;
  vendor::GridDependencySync();
  const Filters filters = draws.FiltersOf(row);
  if (!filters.WeighsAll() && !draws.WantsLogprobs()) return;
  const Selection whole(rows, row);
  const auto weigh = [&](float scale) -> unsigned long long {
    return WeighPart(whole.row(), rows.width, part, parts,
                     WeightsOfKeys(whole, scale, draws.unit), whole.least());
  };
  unsigned long long* const sums = rows.SumsOf(row);
  if (filters.WeighsAll())
    atomicAdd(sums + StripeInPart(part), weigh(filters.scale));
  if (draws.WantsLogprobs()) {
    const unsigned long long mass = AcrossLanes(weigh(1), Plus());
    if (Lane() == 0) atomicAdd(sums + kPlainMass, mass);
  }
}

__global__ void __launch_bounds__(kThreads, 2)
    DrawTokens(const Draws draws, const Rows rows) {
  vendor::GridDependencySync();
  int64_t token = 0;
  if (const int64_t row = draws.RowOf(blockIdx.x);
      0 <= row && row < draws.rows) {
    const uint64_t now =
        draws.seeds.is_given() ? 0 : sampling::LargestOfBlock(vendor::Now());
    const Filters filters = draws.FiltersOf(row);
    Candidates candidates(rows, row, filters, draws.unit);
    token = Draw(candidates, filters, draws.seeds.For(blockIdx.x, now));
  }
  if (threadIdx.x == 0) SetIndex(draws.out, blockIdx.x, token);
}

__global__ void __launch_bounds__(kThreads, 2)
    WriteLogprobs(const Draws draws, const Rows rows) {
  const int draw = blockIdx.x, count = draws.num_logprobs;
  vendor::GridDependencySync();
  const int64_t row = draws.RowOf(draw);
  if (row < 0 || row >= draws.rows) {
    for (int place = threadIdx.x; place <= count; place += kThreads)
      draws.WriteLogprob(draw, place, 0, 0);
    return;
  }
  Selection selection(rows, row);
  const WeightsOfKeys weights(selection, 1, draws.unit);
  const unsigned long long* const sums = rows.SumsOf(row);
  const uint64_t mass = sums ? sums[kPlainMass] : selection.Mass(weights);
  const auto* const top =
      count > 0 ? sampling::Rank(selection, 0, count) : nullptr;
  for (int place = threadIdx.x; place <= count; place += kThreads) {
    const auto [key, token] =
        place > 0 ? top[place - 1] : selection.At(IndexAt(draws.out, draw));
    draws.WriteLogprob(
        draw, place, token,
        draws.Logprob(sampling::NumberOf(key), weights.largest, mass));
  }
}

class TopKTopPSamplingFromLogitsKernel final : public Kernel<Sampling> {
 public:
  explicit TopKTopPSamplingFromLogitsKernel(const Args&) {}

  // Enough for any settings.
  size_t WorkspaceSize(const Args& args) const override {
    return Workspace::SizeFor(RowsOf(args, true).WorkspaceBytes());
  }

  Status Run(const Args& args) const override {
    const int64_t count = args.out.size(0);
    if (count == 0) return {};
    const int device = args.out.device().index();
    const Draws draws(args);
    INFINI_OPS_RETURN_IF_ERROR(
        Rows::CheckSizes("logits", draws.rows, draws.tokens));
    Rows rows = RowsOf(args, draws.is_joint || draws.WantsLogprobs() ||
                                 !draws.top_k.IsKnownToLimit(draws.tokens));
    const Workspace workspace(device, rows.WorkspaceBytes());
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    if (draws.rows > 0) {
      INFINI_OPS_RETURN_IF_ERROR(rows.Summarize(device, workspace.data()));
      if (rows.sum_count > 0) {
        INFINI_OPS_RETURN_IF_ERROR(Launch(device, WeighStripes,
                                          draws.rows * rows.Parts(), kThreads,
                                          draws, rows, rows.Parts()));
      }
    }
    const Status status =
        Launch(device, DrawTokens, count, kThreads, draws, rows);
    if (!status.ok() || !draws.WantsLogprobs()) return status;
    return Launch(device, WriteLogprobs, count, kThreads, draws, rows);
  }

 private:
  static Rows RowsOf(const Args& args, bool may_weigh_all) {
    return {args.logits, sampling::Order::OfLogits(),
            may_weigh_all ? kPlainMass + 1 : 0};
  }
};

INFINI_OPS_END_KERNEL
