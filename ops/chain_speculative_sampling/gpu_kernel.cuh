// Three kernels, in each of which a warp works alone. The first verifies a
// row's drafts. The second sums a span of the step that the chain ends with,
// and the third draws that step's token. Sums have a fixed order, in float64.

#include <cstdint>
#include <type_traits>

#include "ops/chain_speculative_sampling/chains.h"
#include "ops/kernels/sampling/gpu/block.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

using sampling::Greater;
using sampling::Lesser;

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kThreads = 256;
constexpr int kQuad = 4;   // Tokens of a load.
constexpr int kQuads = 4;  // Of a lane.
constexpr int kSpan = kWarp * kQuads * kQuad;

struct alignas(16) Masses {
  double residual;  // Of max(p - q, 0).
  double target;    // Of p, which serves if the residual is all 0.
};

// Where a row's chain ends.
struct alignas(8) End {
  int step;
  bool is_rejected;
};

struct Scratch {
  Masses* masses;  // [rows, spans]
  End* ends;       // [rows]
  int spans;
};

INFINI_OPS_INLINE int64_t WarpInGrid() {
  return int64_t{blockIdx.x} * (kThreads / kWarp) + threadIdx.x / kWarp;
}

INFINI_OPS_INLINE RandomStream StreamOf(const Chains& chains, int row) {
  return chains.seeds.For(
      row, chains.seeds.is_given() ? 0 : AcrossLanes(vendor::Now(), Greater()));
}

__global__ void __launch_bounds__(kThreads)
    VerifyDrafts(const Chains chains, const Scratch scratch) {
  const int row = WarpInGrid();
  vendor::GridDependencySync();
  if (row >= chains.rows) return;
  const RandomStream stream = StreamOf(chains, row);
  int accepted = 0, emitted = chains.drafts;
  for (int step = Lane(); step < chains.drafts; step += kWarp) {
    if (chains.Passes(row, step, stream)) {
      ++accepted;
    } else {
      emitted = Lesser()(emitted, step);
    }
  }
  accepted = AcrossLanes(accepted, Plus());
  emitted = AcrossLanes(emitted, Lesser());
  for (int step = Lane(); step <= chains.drafts; step += kWarp)
    SetIndex(chains.out[row], step,
             step < emitted ? chains.DraftAt(row, step) : -1);
  if (Lane() > 0) return;
  scratch.ends[row] = {emitted, chains.DraftAt(row, emitted) >= 0};
  Chains::AddTo(chains.accepted, row, accepted);
  Chains::AddTo(chains.emitted, row, emitted);
}

// The tokens of a span that a lane takes.
class SpanOfLane {
 public:
  static constexpr int kSize = kQuads * kQuad;

  // With no `has_q`, the residual is p.
  INFINI_OPS_INLINE SpanOfLane(const Chains& chains, int row, int step,
                               int span, bool has_q)
      : first_(span * kSpan + Lane() * kQuad) {
    Load(chains.p[row][step], chains.tokens, p_);
    if (has_q) Load(chains.q[row][step], chains.tokens, q_);
  }

  INFINI_OPS_INLINE int Token(int i) const {
    return first_ + i / kQuad * kWarp * kQuad + i % kQuad;
  }

  // These two are 0 past the row's end.
  INFINI_OPS_INLINE float Target(int i) const { return AsProb(p_[i]); }
  INFINI_OPS_INLINE float Residual(int i) const {
    return Maximum(Target(i) - AsProb(q_[i]), 0.0f);
  }

 private:
  INFINI_OPS_INLINE void Load(View1D row, int tokens, float (&to)[kSize]) {
    VisitElement<kHalfAndSingle>(row.dtype, [&](auto* type) {
      using T = std::remove_pointer_t<decltype(type)>;
      Pack<T, kQuad> quads[kQuads];
#pragma unroll
      for (int i = 0; i < kQuads; ++i) {
        const int start = Token(i * kQuad);
        quads[i] = LoadFirst<T, kQuad>(row.From(start), tokens - start);
      }
#pragma unroll
      for (int i = 0; i < kSize; ++i)
        to[i] = CastTo<float>(quads[i / kQuad][i % kQuad]);
    });
  }

  int first_;
  float p_[kSize] = {};
  float q_[kSize] = {};
};

__global__ void __launch_bounds__(kThreads)
    SumSpans(const Chains chains, const Scratch scratch) {
  const int64_t row = WarpInGrid() / scratch.spans;
  vendor::GridDependencySync();
  if (row >= chains.rows) return;
  const End end = scratch.ends[row];
  const SpanOfLane span(chains, row, end.step,
                        WarpInGrid() - row * scratch.spans, end.is_rejected);
  Masses own{};
#pragma unroll
  for (int i = 0; i < SpanOfLane::kSize; ++i)
    own = {own.residual + span.Residual(i), own.target + span.Target(i)};
  own = {AcrossLanes(own.residual, Plus()), AcrossLanes(own.target, Plus())};
  if (Lane() == 0) scratch.masses[WarpInGrid()] = own;
}

// Returns the lane whose `mass` covers `point`, and makes that relative to it.
// Should rounding leave the point past them all, the last above 0 covers it.
INFINI_OPS_INLINE int PickLane(double mass, double& point) {
  const double below = vendor::ShuffleUp(SumUpToLane(mass), 1);
  const double before = Lane() > 0 ? below : 0;
  const int lane =
      AcrossLanes(mass > 0 && before <= point ? Lane() : 0, Greater());
  point =
      Maximum(point - AcrossLanes(Lane() == lane ? before : 0, Plus()), 0.0);
  return lane;
}

// The same for `count` spans. Each round gives each lane a run of them, and
// goes on with one run.
template <class MassOf>
INFINI_OPS_INLINE int PickSpan(int count, MassOf mass_of, double& point) {
  int begin = 0;
  while (count > 1) {
    const int run = (count + kWarp - 1) / kWarp;
    double own = 0;
    for (int i = Lane() * run; i < Lesser()((Lane() + 1) * run, count); ++i)
      own += mass_of(begin + i);
    const int skipped = PickLane(own, point) * run;
    begin += skipped;
    count = Lesser()(run, count - skipped);
  }
  return begin;
}

__global__ void __launch_bounds__(kThreads)
    DrawLastTokens(const Chains chains, const Scratch scratch) {
  const int row = WarpInGrid();
  vendor::GridDependencySync();
  if (row >= chains.rows) return;
  const End end = scratch.ends[row];
  const Masses* const masses = scratch.masses + int64_t{row} * scratch.spans;
  Masses own{};
#pragma unroll 4
  for (int i = Lane(); i < scratch.spans; i += kWarp)
    own = {own.residual + masses[i].residual, own.target + masses[i].target};
  const bool has_q = vendor::AnyLane(end.is_rejected && own.residual > 0);
  double point = Uniform(StreamOf(chains, row), 0) *
                 AcrossLanes(has_q ? own.residual : own.target, Plus());
  const auto mass_of = [&](int i) {
    return has_q ? masses[i].residual : masses[i].target;
  };
  const SpanOfLane span(chains, row, end.step,
                        PickSpan(scratch.spans, mass_of, point), has_q);
  double mass = 0;
#pragma unroll
  for (int i = 0; i < SpanOfLane::kSize; ++i) mass += span.Residual(i);
  if (Lane() != PickLane(mass, point)) return;
  int token = 0;
#pragma unroll
  for (int i = 0; i < SpanOfLane::kSize; point -= span.Residual(i++))
    if (span.Residual(i) > 0 && point >= 0) token = span.Token(i);
  SetIndex(chains.out[row], end.step, token);
}

class ChainSpeculativeSamplingKernel final : public Kernel<Chain> {
 public:
  explicit ChainSpeculativeSamplingKernel(const Args& args)
      : rows_(args.draft_probs.size(0)),
        spans_(DivideUp(args.draft_probs.size(2), kSpan)) {}

  size_t WorkspaceSize(const Args&) const override {
    return Workspace::SizeFor(bytes());
  }

  Status Run(const Args& args) const override {
    if (rows_ == 0) return {};
    const int device = args.out.device().index();
    const Workspace workspace(device, bytes());
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    auto* const masses = reinterpret_cast<Masses*>(workspace.data());
    const Scratch scratch{
        masses, reinterpret_cast<End*>(masses + rows_ * spans_), spans_};
    const Chains chains(args);
    const auto launch = [&](void (*kernel)(Chains, Scratch), int64_t warps) {
      return Launch(device, kernel, DivideUp(warps * kWarp, kThreads), kThreads,
                    chains, scratch);
    };
    INFINI_OPS_RETURN_IF_ERROR(launch(VerifyDrafts, rows_));
    INFINI_OPS_RETURN_IF_ERROR(launch(SumSpans, rows_ * spans_));
    return launch(DrawLastTokens, rows_);
  }

 private:
  size_t bytes() const {
    return rows_ * (spans_ * sizeof(Masses) + sizeof(End));
  }

  int64_t rows_;
  int spans_;
};

INFINI_OPS_END_KERNEL
