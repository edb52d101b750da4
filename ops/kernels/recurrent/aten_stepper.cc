#include "ops/kernels/recurrent/aten_stepper.h"

#include <algorithm>

#include "platforms/torch/backend.h"

namespace infini::ops::aten {
namespace {

// Lets a vector of conditions broadcast to a tensor of `rank`.
Value ByRow(const Value& vector, int rank) {
  Integers shape = {-1};
  while (static_cast<int>(shape.size()) < rank) shape.push_back(1);
  return vector("view", shape);
}

Value Long(const Tensor& indexes) { return As(indexes, DataType::kInt64); }

}  // namespace

Stepper::Stepper(const Sequences& sequences, const Tensor& out)
    : sequences_(sequences),
      out_(out),
      indexes_(Range(sequences.count(), out)) {
  const int64_t count = sequences.count();
  const Value zeros = indexes_ * 0;
  rows_ = slots_ = indexes_;
  begins_ = last_accepted_ = zeros;
  lengths_ = zeros + sequences.tokens;
  is_real_ = zeros == 0;
  if (sequences.starts.defined()) {
    const Value starts = Long(sequences.starts);
    const Value ends = starts("narrow", 0, 1, count);
    rows_ = zeros;
    begins_ = starts("narrow", 0, 0, count);
    is_real_ = (begins_ >= 0) & (begins_ <= ends) & (ends <= sequences.tokens);
    lengths_ = Where(is_real_, ends - begins_, 0);
  }
  if (sequences.kept > 0) is_real_ = is_real_ & (lengths_ <= sequences.kept);
  if (sequences.accepted.defined()) {
    const Value accepted = Long(sequences.accepted);
    is_real_ = is_real_ & (accepted >= 0) & (accepted <= sequences.kept);
    last_accepted_ = accepted("clamp", 1, sequences.kept) - 1;
  }
  if (!sequences.sources.defined()) return;
  slots_ = SlotsIn(sequences.sources, last_accepted_);
  is_real_ = is_real_ & IsSlot(slots_) & (lengths_ > 0);
}

Value Stepper::SlotsIn(const Tensor& slots, const Value& columns) const {
  if (!slots.defined()) return indexes_;
  if (slots.rank() == 1) return Long(slots)("narrow", 0, 0, sequences_.count());
  return Long(slots)("index.Tensor", Value::List{indexes_, columns});
}

Value Stepper::IsSlot(const Value& slots) const {
  const Value is_inside = (slots >= 0) & (slots < sequences_.pool.size(0));
  const bool has_null = sequences_.sources.defined() && sequences_.null_slot;
  return has_null ? is_inside & ~(slots == *sequences_.null_slot) : is_inside;
}

Value Stepper::Inside(const Value& slots) const {
  return slots("clamp", 0, sequences_.pool.size(0) - 1);
}

Value Stepper::Load(const Tensor& states, const Tensor::Shape& shape) const {
  const bool may_have_states =
      sequences_.has_state.defined() || sequences_.has_states_by_default;
  if (!states.defined() || states.size(0) == 0 || !may_have_states) {
    Integers sizes = {sequences_.count()};
    for (const int64_t size : shape) sizes.push_back(size);
    return indexes_("new_zeros", sizes, DataType::kFloat32);
  }
  const Value is_wanted = sequences_.has_state.defined()
                              ? is_real_ & sequences_.has_state
                              : is_real_;
  return Where(
      ByRow(is_wanted, states.rank()),
      As(Call("index_select", states, 0, Inside(slots_)), DataType::kFloat32),
      0);
}

Status Stepper::Run(const Step& step) {
  int64_t steps = sequences_.count() > 0 ? sequences_.tokens : 0;
  if (sequences_.kept > 0) {
    steps = std::min(steps, sequences_.kept);
  } else if (steps > 0 && sequences_.starts.defined()) {
    const auto lengths = Backend::Get().Fetch(lengths_);
    if (!lengths.ok()) return lengths.status();
    steps = *std::max_element(lengths->begin(), lengths->end());
  }
  // A last token takes the results that nobody wants.
  Tensor::Shape shape = out_.shape();
  ++shape[1];
  const Value results = indexes_("new_zeros", shape, DataType::kFloat32);
  for (int64_t i = 0; i < steps; ++i) {
    is_active_ = is_real_ & (lengths_ > i);
    positions_ = Where(is_active_, begins_ + i, 0);
    const Value::List places = {
        rows_, Where(is_active_, positions_, sequences_.tokens)};
    INFINI_OPS_RETURN_IF_ERROR(results("index_put_", places, step(i)).status());
  }
  return Write(out_, results("narrow", 1, 0, sequences_.tokens));
}

Value Stepper::Read(const Value& tensor) const {
  return As(tensor("index.Tensor", Value::List{rows_, positions_}),
            DataType::kFloat32);
}

Value Stepper::Advance(const Value& next, const Value& last, int rank) const {
  return Where(ByRow(is_active_, rank), next, last);
}

Status Stepper::Store(const Tensor& states, std::optional<int64_t> token,
                      const Value& rows, std::optional<int64_t> column) const {
  if (!states.defined() || !sequences_.writes_pool) return {};
  const Tensor& all =
      sequences_.targets.defined() ? sequences_.targets : sequences_.sources;
  const Value slots = SlotsIn(all, indexes_ * 0 + token.value_or(0));
  Value::List places = {Inside(slots)};
  if (column) places.push_back(indexes_ * 0 + *column);
  return PutRows(states, sequences_.count(), places,
                 is_real_ & IsSlot(slots) & (lengths_ > token.value_or(0)),
                 As(rows, states.dtype()));
}

}  // namespace infini::ops::aten
