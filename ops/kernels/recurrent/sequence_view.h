// Reads the tensors that describe a call's sequences, on any backend.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCE_VIEW_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCE_VIEW_H_

#include <cstdint>

#include "ops/kernels/recurrent/sequences.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/pending_index.h"

namespace infini::ops {

inline constexpr int kNoSlot = -1;

struct RecurrentSequence {
  constexpr bool is_padding() const { return slot == kNoSlot; }

  int index = 0;
  // Its tokens are `[row, begin : begin + length]`.
  int row = 0, begin = 0, length = 0;
  int slot = kNoSlot;      // Of the state that it starts from.
  int last_accepted = 0;   // Among the tokens of the call before.
  bool has_state = false;  // Otherwise it starts from zeros.
};

// The slots that a pool has, and those that sequences start from.
class SlotView {
 public:
  explicit SlotView(const Sequences& sequences);

  constexpr bool has_indexes() const { return sources_.first.data != nullptr; }

  INFINI_OPS_HOST_DEVICE PendingIndex Of(uint32_t index,
                                         uint32_t column = 0) const {
    return {sources_[index], column, static_cast<int>(index)};
  }

  // Returns the slot, or kNoSlot.
  constexpr int Checked(const PendingIndex& index) const {
    const int slot = index.AsInt();
    return static_cast<uint32_t>(slot) >= count_ || slot == null_ ? kNoSlot
                                                                  : slot;
  }

 private:
  View2D sources_ = {};
  uint32_t count_ = 0;
  int null_ = kNoSlot;
};

// A sequence with any index out of range is padding.
class SequenceView {
 public:
  // `sequences` passed CheckShapes.
  explicit SequenceView(const Sequences& sequences);

  constexpr int count() const { return count_; }
  constexpr int tokens() const { return tokens_; }
  constexpr bool is_packed() const { return starts_.data != nullptr; }
  constexpr bool keeps_drafts() const { return kept_ > 0; }

  INFINI_OPS_HOST_DEVICE RecurrentSequence operator[](uint32_t index) const {
    PendingIndex slot = slots_.Of(index);
    const PendingIndex first(starts_, index, 0);
    const PendingIndex next(starts_, index + 1, tokens_);
    const PendingIndex accepted_entry(accepted_, index, 0);
    const char has_state =
        has_state_.data ? *has_state_.From(index).data : has_states_by_default_;

    const uint32_t begin = first.AsInt(), end = next.AsInt();
    const uint32_t accepted = accepted_entry.AsInt();
    RecurrentSequence sequence;
    sequence.index = index;
    sequence.row = is_packed() ? 0 : index;
    if (begin > end || end > tokens_) return sequence;
    sequence.begin = begin;
    sequence.length = end - begin;
    if (accepted > kept_ || (keeps_drafts() && end - begin > kept_) ||
        (slots_.has_indexes() && begin == end))
      return sequence;
    if (accepted > 1) {
      sequence.last_accepted = accepted - 1;
      if (has_columns_) slot = slots_.Of(index, accepted - 1);
    }
    sequence.slot = slots_.Checked(slot);
    sequence.has_state = has_state != 0 && !sequence.is_padding();
    return sequence;
  }

  // Returns the slot for the state after a sequence's `token`, or kNoSlot.
  INFINI_OPS_HOST_DEVICE int SlotAfter(const RecurrentSequence& sequence,
                                       int token) const {
    if (!writes_pool_ || !(has_columns_ || token == sequence.length - 1))
      return kNoSlot;
    return slots_.Checked(PendingIndex(
        targets_[sequence.index], has_columns_ ? token : 0, sequence.slot));
  }

  // Packed sequences share out all tokens, padding too. Returns where the share
  // of sequence `index` begins, which may be `count()`.
  INFINI_OPS_HOST_DEVICE int ShareBegin(int index) const {
    if (index == count_) return tokens_;
    for (; index > 0; --index) {
      const uint32_t start = PendingIndex(starts_, index, 0).AsInt();
      if (start <= tokens_) return start;
    }
    return 0;
  }

 private:
  SlotView slots_;
  // Null if they are left out. With no targets, a sequence writes its own slot.
  View1D starts_ = {}, accepted_ = {}, has_state_ = {};
  View2D targets_ = {};
  int count_;
  uint32_t tokens_, kept_;
  bool has_columns_ = false, has_states_by_default_ = false;
  bool writes_pool_ = false;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCE_VIEW_H_
