#include "ops/kernels/recurrent/sequences.h"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "infini/ops/runtime/checks.h"
#include "ops/kernels/recurrent/sequence_view.h"
#include "ops/kernels/recurrent/views.h"
#include "ops/kernels/varlen/checks.h"
#include "platforms/cpu/tasks.h"

namespace infini::ops {
namespace {

int64_t Entry(const Tensor& vector, int64_t index) {
  return IndexAt(RowAt(vector, {index}));
}

Status CheckSlotsShape(const Sequences& all, const NamedTensor& slots) {
  if (!slots.defined()) return {};
  // vLLM's decodes come first in a batch, and bring the whole batch's indices.
  if ((slots.rank() == 1 || (slots.rank() == 2 && slots.size(1) > 0)) &&
      (all.starts.defined() ? slots.size(0) >= all.count()
                            : slots.size(0) == all.count()))
    return {};
  return InvalidArgument("`", slots.name, "` must have a row for each of ",
                         all.count(), " sequences, got shape ", slots.shape());
}

Status CheckSlots(const Sequences& all, const NamedTensor& slots) {
  if (!slots.defined()) return {};
  const int64_t columns = slots.rank() == 2 ? slots.size(1) : 1;
  for (int64_t i = 0; i < all.count() * columns; ++i) {
    const int64_t slot = IndexAt(RowAt(slots, {i / columns}), i % columns);
    if (slot < all.pool.size(0) || slot == all.null_slot) continue;
    return Failure(StatusCode::kOutOfRange, "`", slots.name,
                   "` must hold indexes below ", all.pool.size(0),
                   ", the slots of `", all.pool.name, "`; got ", slot);
  }
  return {};
}

Status CheckLengths(const Sequences& all) {
  if (!all.starts.defined()) return {};
  const std::string_view name = all.starts.name;
  INFINI_OPS_RETURN_IF_ERROR(CheckStarts(name, all.starts, all.tokens));
  for (int64_t i = 0; all.kept > 0 && i < all.count(); ++i) {
    const int64_t length = Entry(all.starts, i + 1) - Entry(all.starts, i);
    if (length > all.kept) {
      return InvalidArgument("`", name, "` must give lengths of at most ",
                             all.kept, ", for which states can be kept; got ",
                             length);
    }
  }
  return {};
}

// A slot that one sequence writes and another uses would make the result depend
// on their order.
Status CheckNoSlotIsShared(const Sequences& all) {
  struct Use {
    int64_t slot;
    bool only_reads;
    int64_t sequence;
  };
  const int64_t bytes = all.count() * (2 + all.kept) * sizeof(Use);
  if (!all.sources.defined() || bytes == 0) return {};
  cpu::Scratch scratch(cpu::Scratch::kOfCall);
  Use* const uses = reinterpret_cast<Use*>(scratch.Reserve(bytes));
  if (!uses) return cpu::OutOfMemory(bytes);
  Use* end = uses;
  const SequenceView view(all);
  for (int64_t i = 0; i < all.count(); ++i) {
    const RecurrentSequence sequence = view[i];
    if (sequence.is_padding()) continue;
    if (sequence.has_state) *end++ = {sequence.slot, true, i};
    for (int64_t token = all.kept > 0 ? 0 : sequence.length - 1;
         token < sequence.length; ++token) {
      if (const int64_t slot = view.SlotAfter(sequence, token); slot != kNoSlot)
        *end++ = {slot, false, i};
    }
  }
  std::sort(uses, end, [](const Use& a, const Use& b) {
    return std::tie(a.slot, a.only_reads) < std::tie(b.slot, b.only_reads);
  });
  for (const Use *first = uses, *use = uses; use < end; ++use) {
    if (use->slot != first->slot) first = use;
    if (first->only_reads || use->sequence == first->sequence) continue;
    return InvalidArgument(
        "`", all.sources.name,
        "` must give each sequence slots of its own, got ", use->slot,
        " for sequences ", std::min(first->sequence, use->sequence), " and ",
        std::max(first->sequence, use->sequence),
        "; if that slot marks padding, pass it as `null_block_id`");
  }
  return {};
}

}  // namespace

Status Sequences::CheckShapes() const {
  if (starts.defined()) {
    INFINI_OPS_RETURN_IF_ERROR(CheckRank(starts.name, starts, 1));
    if (starts.size(0) == 0)
      return InvalidArgument("`", starts.name, "` must not be empty");
    if (rows != 1) {
      return InvalidArgument("`", starts.name,
                             "` needs a batch of 1 to pack, got ", rows);
    }
  } else if (kept > 0 && tokens > kept) {
    return InvalidArgument("a sequence must have at most ", kept,
                           " tokens, for which states can be kept; got ",
                           tokens);
  }
  const int64_t slots = pool.defined() ? pool.size(0) : 0;
  if (std::max({count(), tokens, slots}) > kMost) {
    return InvalidArgument("there must be at most ", kMost,
                           " sequences, tokens and slots; got ", count(), ", ",
                           tokens, " and ", slots);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckSlotsShape(*this, sources));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(accepted.name, accepted, {count()}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(has_state.name, has_state, {count()}));
  for (const auto& [given, needed] :
       {std::tie(sources, pool), std::tie(has_state, pool),
        std::tie(targets, sources)}) {
    if (given.defined() && !needed.defined())
      return InvalidArgument("`", given.name, "` needs `", needed.name, "`");
  }
  if (accepted.defined() && kept == 0) {
    return InvalidArgument("`", accepted.name, "` needs `", sources.name,
                           "` with a column for each token");
  }
  if (sources.defined())
    return CheckShape(targets.name, targets, sources.shape());
  if (!pool.defined() || pool.size(0) == count()) return {};
  return InvalidArgument("`", pool.name, "` must have a state for each of ",
                         count(), " sequences, or come with `", sources.name,
                         "`; got shape ", pool.shape());
}

Status Sequences::CheckValues() const {
  // All that are given are on one device.
  if (!starts.device().is_cpu() || !pool.device().is_cpu()) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckLengths(*this));
  INFINI_OPS_RETURN_IF_ERROR(CheckSlots(*this, sources));
  INFINI_OPS_RETURN_IF_ERROR(CheckSlots(*this, targets));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes(accepted.name, accepted, 0, kept + 1));
  return CheckNoSlotIsShared(*this);
}

}  // namespace infini::ops
