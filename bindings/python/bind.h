// Gives an operator its function and its class in `infini.ops`.

#ifndef INFINI_OPS_BINDINGS_PYTHON_BIND_H_
#define INFINI_OPS_BINDINGS_PYTHON_BIND_H_

#include <nanobind/nanobind.h>

#include <iterator>
#include <new>
#include <optional>
#include <vector>

#include "bindings/python/errors.h"
#include "bindings/python/invocation.h"
#include "bindings/python/signature.h"
#include "infini/ops/runtime/operator.h"

namespace infini::ops::python {

// An operator's kDoc, kParameters, kForms and ArgsOf(slots). The generator
// writes the specializations.
template <class Op>
struct Binding;

// A static one has the extension call `bind` when it is imported.
struct Registration {
  explicit Registration(void (*bind)(nb::module_&));

  static void BindAll(nb::module_& module);
};

// Takes a platform's name, a torch device type, or a device of either as text.
std::optional<Device::Type> PlatformNamed(nb::handle device);

nb::list ToList(const std::vector<int>& values);

// Reads a call's arguments, allocates the outputs that it leaves out, and gives
// all to `run(invocation, args)`. Returns the outputs.
template <class Op, class Run>
nb::object Invoke(const nb::args& args, const nb::kwargs& kwargs, Invocation::Takes takes, Run run) {
  using B = Binding<Op>;
  static constexpr Signature kSignature{Schema<Op>::kName, B::kParameters, B::kForms};
  Slot slots[std::size(B::kParameters)];
  Invocation invocation(kSignature, slots, args, kwargs, takes);
  const typename Op::Args arguments = B::ArgsOf(slots);
  if (invocation.lacks_outputs()) invocation.AllocateOutputs(ValueOrRaise(Op::Infer(arguments)));
  Status status;
  if (invocation.IsLong()) {
    const nb::gil_scoped_release released;
    status = run(invocation, arguments);
  } else {
    status = run(invocation, arguments);
  }
  RaiseIfError(status);
  return invocation.Result();
}

template <class Op>
void Bind(nb::module_& module) {
  using Args = typename Op::Args;
  const char* doc = Binding<Op>::kDoc;

  module.def(Schema<Op>::kName.data(), [](nb::args args, nb::kwargs kwargs) {
    return Invoke<Op>(args, kwargs, Invocation::kAllOptions, [](const Invocation& call, const Args& arguments) {
      return Op::Call(call, call.config(), arguments);
    });
  }, doc);

  nb::class_<Op>(module, Schema<Op>::kClassName.data(), doc)
      .def("__init__", [](Op* self, nb::args args, nb::kwargs kwargs) {
        Invoke<Op>(args, kwargs, Invocation::kPlanOptions, [&](const Invocation& call, const Args& arguments) {
          StatusOr<Op> op = Op::Make(call.config(), arguments);
          if (op.ok()) new (self) Op(std::move(*op));
          return op.status();
        });
      })
      .def("__call__", [](const Op& op, nb::args args, nb::kwargs kwargs) {
        return Invoke<Op>(args, kwargs, Invocation::kRunOptions,
                          [&](const Invocation& call, const Args& arguments) { return op(call, arguments); });
      })
      .def_prop_ro("implementation_index", [](const Op& op) { return op.implementation_index(); })
      .def_static("active_implementation_indices", [](nb::handle device) {
        const std::optional<Device::Type> platform = PlatformNamed(device);
        return platform ? ToList(Op::active_implementation_indices(*platform)) : nb::list();
      }, nb::arg("device"))
      .def_static("cache_size", &Op::cache_size)
      .def_static("clear_cache", &Op::clear_cache);
}

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_BIND_H_
