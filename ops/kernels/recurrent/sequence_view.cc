#include "ops/kernels/recurrent/sequence_view.h"

#include <algorithm>

namespace infini::ops {

SlotView::SlotView(const Sequences& all) {
  if (all.count() == 0) return;
  count_ = all.pool.defined() ? all.pool.size(0) : all.count();
  if (!all.sources.defined()) return;
  sources_ = View2D::Of(all.sources);
  null_ = std::clamp<int64_t>(all.null_slot.value_or(kNoSlot), kNoSlot, count_);
}

SequenceView::SequenceView(const Sequences& all)
    : slots_(all),
      count_(all.count()),
      tokens_(all.tokens),
      kept_(std::min(all.kept, Sequences::kMost)) {
  if (count_ == 0) {
    // Any tokens then make up one sequence of padding, for lack of slots.
    count_ = std::min(all.rows, all.tokens);
    return;
  }
  const auto vector = [](const Tensor& tensor) {
    return tensor.defined() ? View1D::Along(tensor) : View1D{};
  };
  starts_ = vector(all.starts);
  accepted_ = vector(all.accepted);
  has_state_ = vector(all.has_state);
  has_columns_ = keeps_drafts() && all.sources.rank() == 2;
  has_states_by_default_ = all.pool.defined() && all.has_states_by_default;
  writes_pool_ = all.pool.defined() && all.writes_pool;
  if (all.targets.defined()) {
    targets_ = View2D::Of(all.targets);
  } else if (has_columns_) {
    targets_ = View2D::Of(all.sources);
  }
}

}  // namespace infini::ops
