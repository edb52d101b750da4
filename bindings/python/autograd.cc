#include "bindings/python/autograd.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

nb::object Helper(const char* name) {
  return nb::module_::import_("infini.ops._autograd").attr(name);
}

bool RequiresGrad(nb::handle tensor) {
  static PyObject* const kName = PyUnicode_InternFromString("requires_grad");
  return nb::getattr(tensor, kName).is(Py_True);
}

// The tensor that holds the history of a view's memory.
nb::object BaseOf(nb::handle tensor) {
  static PyObject* const kName = PyUnicode_InternFromString("_base");
  const nb::object base = nb::getattr(tensor, kName);
  return base.is_none() ? nb::borrow(tensor) : base;
}

// Returns torch's node that takes `count` tensors, and gives each back with a
// backward that raises. It costs a third of an autograd.Function.
nb::object BarrierFor(std::string_view name, size_t count) {
  constexpr size_t kMostKept = 16;  // A list may have any length.
  if (count > kMostKept) return Helper("barrier")(name, count);
  // The GIL guards them, and they are never freed.
  using Key = std::pair<std::string, size_t>;
  static auto& barriers = *new std::map<Key, nb::object>;
  Key key(name, count);
  if (const auto found = barriers.find(key); found != barriers.end())
    return found->second;
  nb::object made = Helper("barrier")(name, count);
  return barriers.emplace(std::move(key), std::move(made)).first->second;
}

}  // namespace

void AutogradRecord::Add(nb::handle argument, Access access) {
  if (!IsTorchTensor(argument)) return;
  if (!modes_) modes_ = torch_state::CurrentModes();
  if (access & kWritten) written_.push_back(argument.ptr());
  if (access == kBuffer) buffers_.push_back(argument.ptr());
  if (!modes_->has_autograd || !torch_state::MayHaveAutogradState(argument))
    return;
  tracked_.push_back(argument.ptr());
  if (!torch_state::IsGradEnabled() || !RequiresGrad(argument)) return;
  needs_gradient_ = true;
  if (access & kRead) sources_.push_back(argument.ptr());
}

void AutogradRecord::CheckMayRun() const {
  if (modes_ && modes_->may_be_traced) {
    Helper("refuse_trace")(name_);
    if (needs_gradient_) Helper("refuse_transform")(name_);
  }
  if (tracked_.empty() || !torch_state::HasDualLevel()) return;
  for (const nb::handle tensor : tracked_)
    Helper("refuse_tangent")(name_, tensor);
}

void AutogradRecord::CommitWrites() const {
  for (const nb::handle tensor : buffers_) torch_state::RaiseVersion(tensor);
  for (const nb::handle tensor : written_) torch_state::RaiseVersion(tensor);
  if (!needs_gradient_) return;
  for (const nb::handle tensor : written_) {
    if (!BaseOf(tensor).is(tensor)) Helper("follow_base")(tensor);
  }
  for (const nb::handle tensor : written_) Rebase(tensor);
}

nb::object AutogradRecord::WithoutBackward(nb::handle tensor) const {
  if (!IsTorchTensor(tensor)) return nb::borrow(tensor);
  const size_t count = 1 + sources_.size();
  // Before 2.13 torch frees a chain of barriers by recursion, up to the first
  // ordinary node. So now and then a view's goes in between.
  static std::minstd_rand chance;
  bool breaks_chain = chance() % 64 == 0;
  const auto through_barrier = [&](auto source_of) -> nb::object {
    const nb::object all = nb::steal(PyTuple_New(count));
    for (size_t i = 0; i < count; ++i) {
      nb::object input = i ? source_of(sources_[i - 1]) : nb::borrow(tensor);
      if (breaks_chain) input = input[nb::ellipsis()];
      PyTuple_SetItem(all.ptr(), i, input.release().ptr());
    }
    const nb::object results = nb::steal(
        PyObject_CallObject(BarrierFor(name_, count).ptr(), all.ptr()));
    if (!results) throw nb::python_error();
    return count == 1 ? results : nb::borrow(PyTuple_GetItem(results.ptr(), 0));
  };
  try {
    return through_barrier(
        [](nb::handle source) { return nb::borrow(source); });
  } catch (const nb::python_error& error) {
    // Once their base is written, torch has no history for views such as
    // `split` gives.
    if (!error.matches(PyExc_RuntimeError)) throw;
    breaks_chain = false;  // Sparse tensors have no views.
    return through_barrier(BaseOf);
  }
}

// torch lets fewer views than bases change in place, so this changes the base.
void AutogradRecord::Rebase(nb::handle written) const {
  static PyObject* const kIsLeaf = PyUnicode_InternFromString("is_leaf");
  static PyObject* const kDetach = PyUnicode_InternFromString("detach_");
  static PyObject* const kCopy = PyUnicode_InternFromString("copy_");
  const nb::object base = BaseOf(written);
  const bool has_history = RequiresGrad(base);
  if (has_history ? nb::getattr(base, kIsLeaf).is(Py_True)
                  : torch_state::IsInference(base)) {
    if (!sources_.empty()) Helper("refuse_backward_to")(base);
    return;
  }
  // A buffer that is overwritten again and again must not collect histories.
  if (has_history && base.is(written) &&
      std::none_of(sources_.begin(), sources_.end(),
                   [&](nb::handle source) { return BaseOf(source).is(base); }))
    base.attr(nb::handle(kDetach))();
  // torch moves no data between two tensors on the same memory.
  if (const nb::object alias = WithoutBackward(base); RequiresGrad(alias))
    base.attr(nb::handle(kCopy))(alias);
}

}  // namespace infini::ops::python
