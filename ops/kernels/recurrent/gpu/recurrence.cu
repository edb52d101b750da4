// The recurrence itself, a token at a time. A team of lanes keeps a few rows of
// a state in registers through a whole sequence, so a decode reads and writes
// each byte once. The key size alone decides the order of the sums.

#include <cstdint>
#include <cstdlib>  // KNOB
#include <type_traits>

#include "ops/kernels/recurrent/gpu/chunks.cuh"
#include "ops/kernels/recurrent/gpu/kernels.h"
#include "ops/kernels/recurrent/gpu/rules.cuh"
#include "ops/kernels/recurrent/gpu/team.cuh"

namespace infini::ops::gpu {
namespace {

// The constructors of these two load a token. `Run` takes a team past it, and
// returns the own row's result.
template <class Team>
class DeltaStep {
 public:
  INFINI_OPS_INLINE DeltaStep(const DeltaOperands& rule, const Position& at)
      : rule_(rule),
        gates_(rule, at),
        v_(rule.v, at.row, at.token, at.head, at.channel),
        both_(Team::LoadQueryAndKey(rule, at)) {}

  INFINI_OPS_INLINE float Run(Team& team) {
    auto &q = both_.values[0], &k = both_.values[1];
    const float q_factor = rule_.scale * rule_.NormFactor(Team::Dot(q, q));
    const float k_factor = rule_.NormFactor(Team::Dot(k, k));
#pragma unroll
    for (int i = 0; i < Team::kEach; ++i) q[i] *= q_factor, k[i] *= k_factor;
    const float decay = gates_.Decay();
    const float update = gates_.Beta() * (v_.value() - decay * team.Times(k));
#pragma unroll
    for (int row = 0; row < Team::kRows; ++row)
      team.Update(row, [=](int) { return decay; }, update, k);
    team.ClearPastKeys();
    return team.Times(q);
  }

 private:
  const DeltaOperands& rule_;
  DeltaGates gates_;
  PendingFloat v_;
  typename Team::template Rows<2> both_;
};

template <class Team>
class SelectiveStep {
 public:
  INFINI_OPS_INLINE SelectiveStep(const SelectiveOperands& scan,
                                  const Position& at)
      : scan_(scan),
        gates_(scan, at),
        x_(scan.v, at.row, at.token, at.head, at.channel),
        z_(scan.z, at.row, at.token, at.head, at.channel),
        d_(scan.d, at.head, at.channel),
        both_(Team::LoadQueryAndKey(scan, at)) {}

  INFINI_OPS_INLINE float Run(Team& team) const {
    const auto &c = both_.values[0], &b = both_.values[1];
    const float dt = gates_.TimeStep(), update = dt * x_.value();
    if (scan_.a.strides[2] == 0) {
      const float own_decay = gates_.Decay(dt);
#pragma unroll
      for (int row = 0; row < Team::kRows; ++row) {
        const float decay = Team::OfRow(own_decay, row);
        team.Update(row, [=](int) { return decay; }, update, b);
      }
    } else {
      const auto rates = team.LoadRowsOf(scan_.a);
#pragma unroll
      for (int row = 0; row < Team::kRows; ++row) {
        const float row_dt = Team::OfRow(dt, row);
        team.Update(
            row, [&](int i) { return Exp(rates.values[row][i] * row_dt); },
            update, b);
      }
    }
    team.ClearPastKeys();
    float y = team.Times(c);
    if (scan_.d.data) y = MulAdd(d_.value(), x_.value(), y);
    if (scan_.z.data) y *= SiluFunctor()(z_.value());
    return y;
  }

 private:
  const SelectiveOperands& scan_;
  SelectiveGates gates_;
  PendingFloat x_, z_, d_;
  typename Team::template Rows<2> both_;
};

template <class Team, class Rule>
using StepOf = std::conditional_t<kIsDeltaRule<Rule>, DeltaStep<Team>,
                                  SelectiveStep<Team>>;

template <class Team, class Rule>
__global__ void __launch_bounds__(Team::kThreads, Team::kBlocksPerSm)
    RecurrenceKernel(int64_t first, Chunks whole, Divisor blocks_per_head,
                     OperandsOf<Rule> scan) {
  Team team(scan, blocks_per_head);
  vendor::GridDependencySync();
  const Chunk chunk = whole.Of(first + blockIdx.z);
  const RecurrentSequence& sequence = chunk.sequence;
  if (sequence.has_state) team.Load(sequence.slot);
  // A last round, with no token, stores the final state.
  const int rounds = chunk.length + (scan.final_states.data != nullptr);
#pragma unroll 1
  for (int i = 0; i < rounds; ++i) {
    team.ForgetAddresses();
    const bool is_final = i == chunk.length;
    int slot = sequence.index;
    if (!is_final) {
      slot = whole.sequences().SlotAfter(sequence, i);
      const Position at = team.At(sequence.row, sequence.begin + i);
      team.Write(StepOf<Team, Rule>(scan, at).Run(team), at);
    }
    if (slot != kNoSlot)
      team.Store(View4D(is_final ? scan.final_states : scan.states), slot);
  }
  whole.ForEachPaddingToken(
      chunk, [&](int token) { team.Write(0, team.At(sequence.row, token)); });
}

// The same for a plain decode, which can load its token along with its slot.
template <class Team, class Rule>
__global__ void __launch_bounds__(Team::kThreads, Team::kBlocksPerSm)
    DecodeKernel(int64_t first, SlotView slots, Divisor blocks_per_head,
                 OperandsOf<Rule> scan) {
  Team team(scan, blocks_per_head);
  const Position at = team.At(first + blockIdx.z, 0);
  vendor::GridDependencySync();
  const PendingIndex index = slots.Of(at.row);
  StepOf<Team, Rule> step(scan, at);
  const int slot = slots.Checked(index);
  if (slot == kNoSlot) return team.Write(0, at);
  team.Load(slot);
  const float result = step.Run(team);
  team.Store(scan.states, slot);
  team.Write(result, at);
}

template <class Team, class Rule>
Status RunWith(const Rule& rule) {
  const int64_t blocks = DivideUp(rule.value_size(), Team::kBlockRows);
  const auto launch = [&](auto kernel, int64_t count, const auto& sequences) {
    return LaunchForEach(count, rule.heads() * blocks, rule.v.device().index(),
                         kernel, Team::kThreads,
                         getenv("RS") ? atoi(getenv("RS")) :  // KNOB
                             0,
                         sequences, Divisor(blocks), OperandsOf<Rule>(rule));
  };
  if constexpr (Team::kRows > 1) {
    if (rule.sequences.IsPlainDecode() && !rule.has_final_states()) {
      return launch(DecodeKernel<Team, Rule>, rule.sequences.count(),
                    SlotView(rule.sequences));
    }
  }
  const Chunks whole(rule.sequences, Chunks::kWhole);
  return launch(RecurrenceKernel<Team, Rule>, whole.count(), whole);
}

template <class Rule>
Status Run(const Rule& rule) {
  using Narrow = Team<4, 16, 4>;  // Mamba's.
  using Usual = Team<4, 128, 16>;
  using Wide = Team<1, 1024, 32>;
  if (rule.key_size() > Wide::kColumns || !ScanOperands::Fit(rule)) {
    return Failure(StatusCode::kUnimplemented,
                   "on a GPU, a state must have at most ", +Wide::kColumns,
                   " columns, and 2^30 heads and rows; got ", rule.heads(),
                   " heads of ", rule.value_size(), " x ", rule.key_size());
  }
  if constexpr (!kIsDeltaRule<Rule>) {
    if (rule.key_size() <= Narrow::kColumns) return RunWith<Narrow>(rule);
  }
  if (getenv("RT")) return RunWith<Team<2, 128, 16>>(rule);  // KNOB
  return rule.key_size() <= Usual::kColumns ? RunWith<Usual>(rule)
                                            : RunWith<Wide>(rule);
}

}  // namespace

Status RunRecurrence(const DeltaRule& rule) { return Run(rule); }
Status RunRecurrence(const SelectiveScan& scan) { return Run(scan); }

}  // namespace infini::ops::gpu
