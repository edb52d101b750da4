#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCES_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCES_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// An optional argument, with the name that its operator gives it.
struct NamedTensor : Tensor {
  NamedTensor() = default;
  NamedTensor(std::string_view name, const Tensor& tensor)
      : Tensor(tensor), name(name) {}

  std::string_view name;
};

inline constexpr int64_t kNoSlot = -1;

struct RecurrentSequence {
  bool is_padding() const { return slot == kNoSlot; }

  int64_t index = 0;
  // Its tokens are `[row, begin : begin + length]`.
  int64_t row = 0, begin = 0, length = 0;
  int64_t slot = kNoSlot;     // Of the state that it starts from.
  int64_t last_accepted = 0;  // Among the tokens of the call before.
  bool has_state = false;     // Otherwise it starts from zeros.
};

// How a call's `[rows, tokens]` form sequences, and where in a pool each keeps
// its state.
struct Sequences {
  int64_t count() const { return starts.defined() ? starts.size(0) - 1 : rows; }

  Status CheckShapes() const;

  // On the CPU, checks what the tensors hold.
  Status CheckValues() const;

  // These two read the tensors, and need those checks.
  RecurrentSequence operator[](int64_t index) const;
  // Returns the slot for the state after a sequence's `token`, or kNoSlot.
  int64_t SlotAfter(const RecurrentSequence& sequence, int64_t token) const;

  int64_t rows = 0, tokens = 0;
  NamedTensor starts;   // Of sequences packed in one row. Else each is a row.
  NamedTensor pool;     // The states, with a slot in each row.
  NamedTensor sources;  // `[count]` or `[count, kept]`. Else i has slot i.
  NamedTensor targets;  // The same, where states go elsewhere.
  NamedTensor accepted;
  NamedTensor has_state;
  std::optional<int64_t> null_slot;
  bool has_states_by_default = true;
  bool writes_pool = true;
  // If not 0, a call keeps what follows each of up to this many tokens, so that
  // the next can start from any of them.
  int64_t kept = 0;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SEQUENCES_H_
