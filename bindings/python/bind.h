// Gives an operator its function and its class in `infini.ops`.

#ifndef INFINI_OPS_BINDINGS_PYTHON_BIND_H_
#define INFINI_OPS_BINDINGS_PYTHON_BIND_H_

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <new>
#include <optional>
#include <string_view>
#include <vector>

#include "bindings/python/errors.h"
#include "bindings/python/invocation.h"
#include "bindings/python/signature.h"
#include "bindings/python/threads.h"
#include "infini/ops/runtime/operator.h"

namespace infini::ops::python {

// An operator's kDoc, kParameters, kForms, kSeed, kInputOrOutput
// and ArgsOf(slots). The generator writes the specializations.
template <class Op>
struct Binding;

// A static one has the extension call `bind` when it is imported.
struct Registration {
  explicit Registration(void (*bind)(nb::module_&));

  static void BindAll(nb::module_& module);
};

// Returns a builtin that calls `function`, for good.
nb::object AsBuiltin(nb::object function, const char* name,
                     const char* signature, const char* doc);

// Like `module.def`, whose functions `inspect` cannot read. `signature` is such
// as "(a, b=1)".
template <class... Definition>
void Define(nb::module_& module, const char* name, const char* signature,
            const char* doc, Definition... definition) {
  module.attr(name) = AsBuiltin(nb::cpp_function(definition..., nb::name(name)),
                                name, signature, doc);
}

nb::list ToList(const std::vector<int>& values);

// Calls `function` on the arguments of a nanobind function.
void WithArguments(const nb::args& args, const nb::kwargs& kwargs,
                   const std::function<void(const Arguments&)>& function);

// Returns the parameters that a call's positional arguments go to, and whether
// the last may also be the `input_or_output`.
nb::tuple NamesOf(const Signature& signature, const nb::args& args,
                  const nb::kwargs& kwargs);

template <class Op>
inline constexpr Signature kSignatureOf{
    Schema<Op>::kName, Binding<Op>::kParameters, Binding<Op>::kForms,
    Binding<Op>::kSeed, Binding<Op>::kInputOrOutput};

// Whether the call's undecided tensor is its input. Raises if it can be both
// that and its output, or neither.
template <class Op>
bool IsInput(Invocation& call, const typename Op::Args& args) {
  // The GIL guards the last verdict.
  static auto& last_key = *new std::vector<int64_t>;
  static bool last_verdict = false;
  CacheKey key = Schema<Op>::Key(args);
  key.Add(call.undecided()->writable());
  const Span<int64_t> words = key.words();
  if (std::equal(words.begin(), words.end(), last_key.begin(), last_key.end()))
    return last_verdict;
  last_verdict = call.TryBothReadings([&]() -> Status {
    INFINI_OPS_ASSIGN_OR_RETURN(specs, Op::Infer(args));
    if (!call.undecided()->defined()) return {};
    if (!call.undecided()->writable())
      return InvalidArgument("it is read-only");
    return internal::CheckOutputs(Schema<Op>::Tensors(args), specs);
  });
  last_key.assign(words.begin(), words.end());
  return last_verdict;
}

// Runs the checks on tensors that may be only geometry, for torch.compile.
// `with_memory` adds those of their addresses, which may be made up.
template <class Op>
nb::list Infer(bool with_memory, nb::args positional, nb::kwargs keywords) {
  nb::list outputs;
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    Slot slots[std::size(Binding<Op>::kParameters)];
    const Invocation call(kSignatureOf<Op>, slots, arguments,
                          Invocation::kAllOptions);
    const typename Op::Args args = Binding<Op>::ArgsOf(slots);
    outputs = call.Describe(ValueOrRaise(Op::Infer(args)));
    if (with_memory) {
      RaiseIfError(internal::CheckMemory(Schema<Op>::Tensors(args))
                       .In(Schema<Op>::kName));
    }
  });
  return outputs;
}

// Reads a call's arguments, allocates the outputs that it leaves out, and gives
// all to `run(invocation, args)`. Returns the outputs.
template <class Op, class Run>
nb::object Invoke(const Arguments& arguments, Invocation::Takes takes,
                  Run run) {
  using B = Binding<Op>;
  Slot slots[std::size(B::kParameters)];
  Invocation invocation(kSignatureOf<Op>, slots, arguments, takes);
  // An object's geometry has the kind of its seed, so that must not vary.
  if constexpr (B::kSeed >= 0)
    invocation.FillSeed(/*as_tensor=*/takes != Invocation::kAllOptions);
  const typename Op::Args args = B::ArgsOf(slots);
  if constexpr (B::kInputOrOutput >= 0) {
    if (invocation.undecided() && IsInput<Op>(invocation, args))
      invocation.ReadAsInput();
  }
  AutogradRecord record(Schema<Op>::kName);
  if (takes & Invocation::kRunOptions && !invocation.precompiles()) {
    invocation.AddTo(record, Schema<Op>::Tensors(args));
    record.CheckMayRun();
  }
  if (invocation.lacks_outputs())
    invocation.AllocateOutputs(ValueOrRaise(Op::Infer(args)));
  PyThreadState* const thread = invocation.IsLong() ? LeavePython() : nullptr;
  Status status;
  try {
    status = run(invocation, args);
  } catch (...) {
    ReturnToPython(thread);
    throw;
  }
  ReturnToPython(thread);
  RaiseIfError(status);
  nb::object result = invocation.Result(record);
  record.CommitWrites();
  return result;
}

template <class Op>
nb::object CallFunction(PyObject*, const Arguments& arguments) {
  return Invoke<Op>(arguments, Invocation::kAllOptions,
                    [](const Invocation& call, const auto& args) {
                      return Op::Call(call, call.config(), args);
                    });
}

template <class Op>
nb::object CallObject(PyObject* self, const Arguments& arguments) {
  if (!nb::inst_ready(self))
    Raise(InvalidType(Schema<Op>::kClassName, ".__init__ was not called"));
  return Invoke<Op>(
      arguments, Invocation::kRunOptions,
      [op = nb::inst_ptr<Op>(self)](const Invocation& call, const auto& args) {
        return (*op)(call, args);
      });
}

template <class Op>
void Construct(Op* self, nb::args positional, nb::kwargs keywords) {
  WithArguments(positional, keywords, [self](const Arguments& arguments) {
    Invoke<Op>(arguments, Invocation::kPlanOptions,
               [self](const Invocation& call, const auto& args) {
                 StatusOr<Op> op = Op::Make(call.config(), args);
                 if (op.ok()) new (self) Op(std::move(*op));
                 return op.status();
               });
  });
}

// Describes `kFunction` to Python as a vectorcall, for good. nanobind's
// `*args, **kwargs` would build a tuple and a dict for each call.
template <nb::object (*kFunction)(PyObject*, const Arguments&)>
PyMethodDef* Vectorcall(const char* name, const char* doc) {
  const auto entry =
      +[](PyObject* self, PyObject* const* values, Py_ssize_t positional,
          PyObject* keywords) -> PyObject* {
    try {
      return kFunction(self,
                       {values, static_cast<size_t>(positional), keywords})
          .release()
          .ptr();
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  };
  return new PyMethodDef{
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)),
      METH_FASTCALL | METH_KEYWORDS, doc};
}

template <class Op>
void Bind(nb::module_& module) {
  const char* name = Schema<Op>::kName.data();
  const char* doc = Binding<Op>::kDoc;
  const nb::object module_name = module.attr("__name__");
  module.attr(name) =
      nb::steal(PyCFunction_NewEx(Vectorcall<CallFunction<Op>>(name, doc),
                                  module.ptr(), module_name.ptr()));

  const char* text = doc + std::string_view(doc).find("--\n\n") + 4;
  nb::class_<Op> type(module, Schema<Op>::kClassName.data(), text);
  type.attr("__call__") = nb::steal(
      PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()),
                        Vectorcall<CallObject<Op>>("__call__", text)));
  type.def("__init__", &Construct<Op>)
      .def_prop_ro("implementation_index",
                   [](const Op& op) { return op.implementation_index(); })
      .def_static(
          "active_implementation_indices",
          [](nb::handle device) {
            const std::optional<Device::Type> platform = PlatformNamed(device);
            return platform
                       ? ToList(Op::active_implementation_indices(*platform))
                       : nb::list();
          },
          nb::arg("device"))
      .def_static("_infer", &Infer<Op>)
      .def_static("_names_of",
                  [](nb::args positional, nb::kwargs keywords) {
                    return NamesOf(kSignatureOf<Op>, positional, keywords);
                  })
      .def_static("cache_size", &Op::cache_size)
      .def_static("clear_cache", &Op::clear_cache);
}

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_BIND_H_
