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

// How a call's `[rows, tokens]` form sequences, and where in a pool each keeps
// its state.
struct Sequences {
  static constexpr int64_t kMost = 1 << 30;  // Of sequences, tokens and slots.

  int64_t count() const { return starts.defined() ? starts.size(0) - 1 : rows; }

  // Whether each row is one token, which takes the state in its slot further.
  bool IsPlainDecode() const {
    return !starts.defined() && tokens == 1 && kept == 0 && pool.defined() &&
           !targets.defined() && !has_state.defined() &&
           has_states_by_default && writes_pool;
  }

  Status CheckShapes() const;

  // On the CPU, checks what the tensors hold.
  Status CheckValues() const;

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
