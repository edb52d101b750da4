#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_ATEN_STEPPER_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_ATEN_STEPPER_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "ops/kernels/recurrent/sequences.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Takes all sequences forward together, a token at a time. Every Value here has
// a row for each sequence, and its floats are float32. A sequence
// with any index out of range is padding.
class Stepper {
 public:
  // Returns the results for the tokens of step `i`.
  using Step = std::function<Value(int64_t i)>;

  Stepper(const Sequences& sequences, const Tensor& out);

  // Returns each sequence's first state. `states` may be left out.
  Value Load(const Tensor& states, const Tensor::Shape& shape) const;

  // Runs every step, and writes `out`. With packed sequences of which only the
  // last states are kept, this waits for the device, to learn the longest.
  Status Run(const Step& step);

  // Within a step, these return its tokens of a `[rows, tokens, ...]`, and
  // `next` for the sequences that have one and `last` for the others.
  Value Read(const Value& tensor) const;
  Value Advance(const Value& next, const Value& last, int rank) const;

  // Stores states, or a `column` of each, in the slots for after `token`. With
  // no token, those are the last ones.
  Status Store(const Tensor& states, std::optional<int64_t> token,
               const Value& rows, std::optional<int64_t> column = {}) const;

  const Value& last_accepted() const { return last_accepted_; }

 private:
  Value SlotsIn(const Tensor& slots, const Value& columns) const;
  Value IsSlot(const Value& slots) const;
  Value Inside(const Value& slots) const;

  const Sequences& sequences_;
  const Tensor& out_;
  Value indexes_, rows_, begins_, lengths_, last_accepted_, slots_, is_real_;
  Value positions_, is_active_;  // In the current step.
};

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_ATEN_STEPPER_H_
