#include "bindings/python/operators.h"

#include <alloca.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/python/bind.h"
#include "bindings/python/binding.h"
#include "bindings/python/errors.h"
#include "bindings/python/invocation.h"
#include "bindings/python/threads.h"

namespace infini::ops::python {
namespace {

// An instance of an operator's class.
struct OperatorObject {
  const Binding* binding;
  Plan plan;
};

// Returns `work(call, slots)` for a call's arguments.
template <class Work>
auto WithInvocation(const Binding& binding, const Arguments& arguments,
                    Invocation::Takes takes, Work work) {
  struct Slots {
    ~Slots() { std::destroy_n(first, count); }

    Slot* first;
    size_t count;
  };
  const size_t count = binding.signature.parameters.size();
  void* const memory = alloca(count * sizeof(Slot));
  std::uninitialized_default_construct_n(static_cast<Slot*>(memory), count);
  const Slots slots{static_cast<Slot*>(memory), count};
  Invocation call(binding.signature, slots.first, arguments, takes);
  return work(call, slots.first);
}

// Whether the call's undecided tensor is its input. Raises if it can be both
// that and its output, or neither.
bool IsInput(const Binding& binding, Invocation& call, const Slot* slots) {
  // The GIL guards the last verdict.
  static auto& last_key = *new std::vector<int64_t>;
  static bool last_verdict = false;
  CacheKey key = binding.Key(slots);
  key.Add(call.undecided()->writable());
  key.Add(reinterpret_cast<uintptr_t>(&binding));
  const Span<int64_t> words = key.words();
  if (std::equal(words.begin(), words.end(), last_key.begin(), last_key.end()))
    return last_verdict;
  last_verdict = call.TryBothReadings([&] {
    Status fits;
    const Status status = binding.Infer(slots, [&](Span<TensorSpec> specs) {
      if (!call.undecided()->defined()) return;
      binding.Tensors(slots, [&](Span<TensorArgument> tensors) {
        fits = call.undecided()->writable()
                   ? internal::CheckOutputs(tensors, specs)
                   : InvalidArgument("it is read-only");
      });
    });
    return status.ok() ? fits : status;
  });
  last_key.assign(words.begin(), words.end());
  return last_verdict;
}

void Decide(const Binding& binding, Invocation& call, const Slot* slots) {
  if (call.undecided() && IsInput(binding, call, slots)) call.ReadAsInput();
}

void AllocateOutputs(const Binding& binding, Invocation& call,
                     const Slot* slots) {
  if (!call.lacks_outputs()) return;
  RaiseIfError(binding.Infer(
      slots, [&](Span<TensorSpec> specs) { call.AllocateOutputs(specs); }));
}

// Reads a call's arguments, allocates the outputs that it leaves out, and gives
// all to `run(call, slots)`. Returns the outputs.
template <class Run>
nb::object Invoke(const Binding& binding, const Arguments& arguments,
                  Invocation::Takes takes, Run run) {
  const auto invoke = [&](Invocation& call, const Slot* slots) {
    // An object's geometry has the kind of its seed, so that must not vary.
    if (binding.signature.seed >= 0)
      call.FillSeed(/*as_tensor=*/takes != Invocation::kAllOptions);
    Decide(binding, call, slots);
    AutogradRecord record(binding.signature.name);
    if (takes & Invocation::kRunOptions && !call.precompiles()) {
      binding.Tensors(slots, [&](Span<TensorArgument> tensors) {
        call.AddTo(record, tensors);
      });
      record.CheckMayRun();
    }
    AllocateOutputs(binding, call, slots);
    PyThreadState* const thread = call.IsLong() ? LeavePython() : nullptr;
    Status status;
    try {
      status = run(call, slots);
    } catch (...) {
      ReturnToPython(thread);
      throw;
    }
    ReturnToPython(thread);
    RaiseIfError(status);
    nb::object result = call.Result(record);
    record.CommitWrites();
    return result;
  };
  return WithInvocation(binding, arguments, takes, invoke);
}

const Binding& BindingOfObject(nb::handle self) {
  return *static_cast<const Binding*>(
      nb::cast<nb::capsule>(self.type().attr("_binding")).data());
}

nb::object CallObject(PyObject* self, const Arguments& arguments) {
  if (!nb::inst_ready(self)) {
    Raise(InvalidType(BindingOfObject(self).class_name,
                      ".__init__ was not called"));
  }
  const OperatorObject& object = *nb::inst_ptr<OperatorObject>(self);
  return Invoke(*object.binding, arguments, Invocation::kRunOptions,
                [&](const Invocation& call, const Slot* slots) {
                  return object.binding->Run(object.plan, call, slots);
                });
}

void Construct(nb::pointer_and_handle<OperatorObject> self, nb::args positional,
               nb::kwargs keywords) {
  const Binding& binding = BindingOfObject(self.h);
  Plan plan;
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    Invoke(binding, arguments, Invocation::kPlanOptions,
           [&](const Invocation& call, const Slot* slots) {
             return binding.Make(call.config(), slots, plan);
           });
  });
  new (self.p) OperatorObject{&binding, std::move(plan)};
}

// It draws no seed, which would advance the producer's generator.
size_t WorkspaceSize(const Binding& binding, const nb::args& positional,
                     const nb::kwargs& keywords) {
  size_t size = 0;
  const auto measure = [&](Invocation& call, const Slot* slots) {
    Decide(binding, call, slots);
    // Their addresses count too, since a kernel may need them aligned.
    AllocateOutputs(binding, call, slots);
    size = ValueOrRaise(binding.WorkspaceSize(call.config(), slots));
  };
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    WithInvocation(binding, arguments, Invocation::kPlanOptions, measure);
  });
  return size;
}

// Runs the checks on tensors that may be only geometry, for torch.compile.
// `with_memory` adds those of their addresses, which may be made up.
nb::list Infer(const Binding& binding, bool with_memory,
               const nb::args& positional, const nb::kwargs& keywords) {
  nb::list outputs;
  const auto infer = [&](const Invocation& call, const Slot* slots) {
    RaiseIfError(binding.Infer(slots, [&](Span<TensorSpec> specs) {
      outputs = call.Describe(specs);
    }));
    if (!with_memory) return;
    binding.Tensors(slots, [&](Span<TensorArgument> tensors) {
      RaiseIfError(internal::CheckMemory(tensors).In(binding.signature.name));
    });
  };
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    WithInvocation(binding, arguments, Invocation::kAllOptions, infer);
  });
  return outputs;
}

// Returns the parameters that a call's positional arguments go to, and whether
// the last may also be the `input_or_output`.
nb::tuple NamesOf(const Signature& signature, const nb::args& positional,
                  const nb::kwargs& keywords) {
  nb::list names;
  bool is_undecided = false;
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    std::vector<Slot> slots(signature.parameters.size());
    Options options;
    is_undecided =
        ValueOrRaise(Match(signature, arguments, slots.data(), options));
    const Form& form = *ChooseForm(signature, arguments);
    for (size_t i = 0; i < arguments.positional; ++i)
      names.append(signature.parameters[form[i]].name);
  });
  return nb::make_tuple(nb::tuple(names), is_undecided);
}

nb::list ActiveIndices(const Binding& binding, nb::handle device) {
  nb::list indices;
  if (const std::optional<Device::Type> platform = PlatformNamed(device)) {
    for (const int index : binding.active_implementation_indices(*platform))
      indices.append(index);
  }
  return indices;
}

void BindClass(nb::module_& module, nb::handle base, const Binding& binding) {
  const char* const doc =
      binding.doc + std::string_view(binding.doc).find("--\n\n") + 4;
  nb::dict members;
  members["__slots__"] = nb::tuple();
  members["__module__"] = module.attr("__name__");
  members["__doc__"] = doc;
  members["_binding"] = nb::capsule(&binding);
  const nb::object type =
      base.type()(binding.class_name, nb::make_tuple(base), members);
  module.attr(binding.class_name) = type;

  type.attr("__call__") =
      nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                  Vectorcall<CallObject>("__call__", doc)));
  const auto define = [&](const char* name, auto function, auto... extra) {
    nb::cpp_function_def(function, nb::scope(type), nb::name(name), extra...);
  };
  define(
      "active_implementation_indices",
      [&binding](nb::handle device) { return ActiveIndices(binding, device); },
      nb::arg("device"));
  define(
      "workspace_size",
      [&binding](nb::args positional, nb::kwargs keywords) {
        return WorkspaceSize(binding, positional, keywords);
      },
      "Returns the bytes of workspace with which that call allocates none.");
  define("cache_size", binding.cache_size);
  define("clear_cache", binding.clear_cache);
  define("_infer", [&binding](bool with_memory, nb::args positional,
                              nb::kwargs keywords) {
    return Infer(binding, with_memory, positional, keywords);
  });
  define("_names_of", [&binding](nb::args positional, nb::kwargs keywords) {
    return NamesOf(binding.signature, positional, keywords);
  });
}

}  // namespace

PyObject* CallFunction(const Binding& binding, const Arguments& arguments) {
  return ForPython([&] {
    return Invoke(binding, arguments, Invocation::kAllOptions,
                  [&](const Invocation& call, const Slot* slots) {
                    return binding.Call(call, call.config(), slots);
                  });
  });
}

void BindOperators(nb::module_& module) {
  nb::class_<OperatorObject> base(module, "_Operator");
  base.def("__init__", &Construct)
      .def_prop_ro("implementation_index", [](const OperatorObject& self) {
        return self.plan.implementation_index;
      });
  const nb::object home = module.attr("__name__");
  for (const Binding* binding : Binding::All()) {
    const char* const name = binding->signature.name.data();
    module.attr(name) = nb::steal(
        PyCFunction_NewEx(Vectorcall(name, binding->doc, binding->function),
                          module.ptr(), home.ptr()));
    BindClass(module, base, *binding);
  }
}

}  // namespace infini::ops::python
