// The recurrence itself, a token at a time. A team of lanes keeps a few rows of
// a state in registers through a whole sequence, so a decode reads and writes
// each byte once. The key size alone decides the order of the sums.

#include <cstdint>
#include <type_traits>

#include "ops/kernels/recurrent/gpu/chunks.cuh"
#include "ops/kernels/recurrent/gpu/kernels.h"
#include "ops/kernels/recurrent/gpu/rules.cuh"
#include "ops/kernels/recurrent/gpu/team.cuh"

namespace infini::ops::gpu {
namespace {

// The constructors of these two load a token. `Update` takes a team past it,
// and `Result` then returns that of the own row.
template <class Team>
class DeltaStep {
 public:
  INFINI_OPS_INLINE DeltaStep(const DeltaOperands& rule, const Position& at)
      : rule_(rule),
        gates_(rule, at),
        v_(rule.v, at.row, at.token, at.head, at.channel),
        both_(Team::LoadQueryAndKey(rule, at)) {}

  INFINI_OPS_INLINE void Update(Team& team) {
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
  }

  INFINI_OPS_INLINE float Result(const Team& team) const {
    return team.Times(both_.values[0]);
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

  INFINI_OPS_INLINE void Update(Team& team) const {
    const auto& b = both_.values[1];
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
  }

  INFINI_OPS_INLINE float Result(const Team& team) const {
    float y = team.Times(both_.values[0]);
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

// With fewer, too few loads are under way. More measured slower.
template <class Team>
constexpr int kBlocksPerSm = Team::kEach <= 8 ? 5 : 2;

template <class Team, class Rule>
__global__ void __launch_bounds__(Team::kThreads, kBlocksPerSm<Team>)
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
      StepOf<Team, Rule> step(scan, at);
      step.Update(team);
      team.Write(step.Result(team), at);
    }
    if (slot != kNoSlot)
      team.Store(View4D(is_final ? scan.final_states : scan.states), slot);
  }
  whole.ForEachPaddingToken(
      chunk, [&](int token) { team.Write(0, team.At(sequence.row, token)); });
}

// The same for a plain decode, in fewer instructions. They are most of the time
// that a few sequences take.
template <class Team, class Rule>
__global__ void __launch_bounds__(Team::kThreads, kBlocksPerSm<Team>)
    DecodeKernel(int64_t first, SlotView slots, Divisor blocks_per_head,
                 OperandsOf<Rule> scan) {
  Team team(scan, blocks_per_head);
  const Position at = team.At(first + blockIdx.z, 0);
  vendor::GridDependencySync();
  const int slot = slots.Checked(slots.Of(at.row));
  if (slot == kNoSlot) return team.Write(0, at);
  team.Load(slot);
  StepOf<Team, Rule> step(scan, at);
  step.Update(team);
  team.Store(scan.states, slot);
  team.Write(step.Result(team), at);
}

template <class Team, class Rule, class Kernel, class View>
Status LaunchTeams(const Rule& rule, Kernel kernel, int64_t count,
                   const View& sequences) {
  const int64_t blocks = DivideUp(rule.value_size(), Team::kBlockRows);
  return LaunchForEach(count, rule.heads() * blocks, rule.v.device().index(),
                       kernel, Team::kThreads, 0, sequences, Divisor(blocks),
                       OperandsOf<Rule>(rule));
}

template <class Team, class Rule>
Status Decode(const Rule& rule) {
  return LaunchTeams<Team>(rule, DecodeKernel<Team, Rule>,
                           rule.sequences.count(), SlotView(rule.sequences));
}

template <class Team, class Rule>
Status Recur(const Rule& rule) {
  const Chunks whole(rule.sequences, Chunks::kWhole);
  return LaunchTeams<Team>(rule, RecurrenceKernel<Team, Rule>, whole.count(),
                           whole);
}

template <class Rule>
Status Run(const Rule& rule) {
  using Narrow = Team<4, 16, 4>;  // Mamba's.
  using Usual = Team<4, 128, 16>;
  using Wide = Team<4, 256, 32>;  // Falcon-H1's.
  using Widest = Team<1, 1024, 32>;
  if (rule.key_size() > Widest::kColumns || !ScanOperands::Fit(rule)) {
    return Failure(StatusCode::kUnimplemented,
                   "on a GPU, a state must have at most ", +Widest::kColumns,
                   " columns, and 2^30 heads and rows; got ", rule.heads(),
                   " heads of ", rule.value_size(), " x ", rule.key_size());
  }
  if (rule.key_size() > Wide::kColumns) return Recur<Widest>(rule);
  if (rule.key_size() > Usual::kColumns) return Recur<Wide>(rule);
  const bool is_plain =
      rule.sequences.IsPlainDecode() && !rule.has_final_states();
  if constexpr (!kIsDeltaRule<Rule>) {
    if (rule.key_size() <= Narrow::kColumns)
      return is_plain ? Decode<Narrow>(rule) : Recur<Narrow>(rule);
  }
  return is_plain ? Decode<Usual>(rule) : Recur<Usual>(rule);
}

}  // namespace

Status RunRecurrence(const DeltaRule& rule) { return Run(rule); }
Status RunRecurrence(const SelectiveScan& scan) { return Run(scan); }

}  // namespace infini::ops::gpu
