// A task takes a few rows of one state through a whole sequence, while they
// stay in the L1 cache. So prefill and decode are one loop, and give the same
// bits.

#include "ops/kernels/recurrent/scan.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/kernels/recurrent/cpu/moves.h"
#include "ops/kernels/recurrent/views.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/recurrent/cpu/scan.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/recurrent/cpu/rules-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class Rule, class Problem>
void RunRows(const Problem& scan, const SequenceView& sequences, int64_t index,
             StateRows& part, Rule& rule) {
  const RecurrentSequence sequence = sequences[index];
  constexpr int64_t kAhead =
      4;  // A head's tokens lie too far apart to be foreseen.
  const View2D state = FloatRows(part.state, part.size);
  const auto in = [&](const Tensor& states, int64_t slot) {
    return MatrixAt(states, 2, {slot, part.head, part.first_row});
  };
  if (sequence.has_state) {
    ConvertMatrix(in(scan.states, sequence.slot), state, part.rows, part.size);
  } else {
    std::fill_n(part.state, part.rows * part.size, 0);
  }
  for (int64_t i = 0; i < sequence.length && !sequence.is_padding(); ++i) {
    const Token token{sequence.row, sequence.begin + i};
    if (i + kAhead < sequence.length) {
      const Token later{token.row, token.position + kAhead};
      for (const Tensor* keys : {&scan.q, &scan.k})
        Prefetch(part.KeyIn(*keys, later), part.size);
      for (const Tensor* values : {&scan.v, &scan.out})
        Prefetch(part.In(*values, later), part.rows);
      rule.PrefetchGates(later);
    }
    Convert(part.KeyIn(scan.q, token), ViewOf(part.q), part.size);
    Convert(part.KeyIn(scan.k, token), ViewOf(part.k), part.size);
    part.Read(scan.v, token, part.values);
    rule.Step(token);
    Convert(ViewOf(part.results), part.In(scan.out, token), part.rows);
    if (const int64_t slot = sequences.SlotAfter(sequence, i); slot != kNoSlot)
      ConvertMatrix(state, in(scan.states, slot), part.rows, part.size);
  }
  if (scan.final_states.defined()) {
    ConvertMatrix(state, in(scan.final_states, sequence.index), part.rows,
                  part.size);
  }
}

template <class Rule, class Problem>
Status Run(const Problem& scan) {
  const SequenceView sequences(scan.sequences);
  ZeroPadding(sequences, scan.out);
  const int64_t parts = DivideUp(scan.value_size(), StateRows::MostRows(scan));
  const int64_t each = scan.heads() * parts;
  return RunTasks(
      scan.sequences.count() * each,
      static_cast<double>(scan.out.numel()) * scan.key_size(),
      StateRows::ScratchBytes(scan), [&](int64_t task, Arena arena) HWY_ATTR {
        StateRows part(scan, task % each / parts, task % parts, arena);
        Rule rule(scan, part);
        RunRows(scan, sequences, task / each, part, rule);
      });
}

template <class Rule, class Problem>
constexpr KernelEntry<Problem> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
    {"recurrence", kAnyVariant, AnyProblem, NoWorkspace, Run<Rule, Problem>,
     kBatchInvariant},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<DeltaRule> DeltaRuleKernels() {
#define INFINI_OPS_IN_TARGET(space) \
  space::kKernels<space::DeltaSteps, DeltaRule>
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
#undef INFINI_OPS_IN_TARGET
}

KernelTable<SelectiveScan> SelectiveScanKernels() {
#define INFINI_OPS_IN_TARGET(space) \
  space::kKernels<space::SelectiveSteps, SelectiveScan>
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
