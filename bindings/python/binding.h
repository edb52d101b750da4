// A native operator with its types erased. Only these few lines are compiled
// for each operator: operators.cc has the function and the class of them all.

#ifndef INFINI_OPS_BINDINGS_PYTHON_BINDING_H_
#define INFINI_OPS_BINDINGS_PYTHON_BINDING_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/python/signature.h"
#include "bindings/python/slot.h"
#include "infini/ops/runtime/operator.h"

namespace infini::ops::python {

// Borrows a function that takes a span, and allocates nothing.
template <class T>
class Visitor {
 public:
  template <class Function>
  Visitor(const Function& function)
      : function_(&function), call_([](const void* erased, Span<T> items) {
          (*static_cast<const Function*>(erased))(items);
        }) {}

  void operator()(Span<T> items) const { call_(function_, items); }

 private:
  const void* function_;
  void (*call_)(const void*, Span<T>);
};

// What an operator's `Make` returned.
struct Plan {
  std::unique_ptr<void, void (*)(void*)> op = {nullptr, nullptr};
  int implementation_index = 0;
};

// The members of an operator's class, which read its arguments from `slots`.
class Binding {
 public:
  // Those that were linked in.
  static const std::vector<const Binding*>& All();

  virtual void Tensors(const Slot* slots,
                       Visitor<TensorArgument> visit) const = 0;
  virtual CacheKey Key(const Slot* slots) const = 0;
  virtual Status Infer(const Slot* slots, Visitor<TensorSpec> visit) const = 0;
  virtual Status Call(const Handle& handle, const Config& config,
                      const Slot* slots) const = 0;
  virtual Status Make(const Config& config, const Slot* slots,
                      Plan& plan) const = 0;
  virtual Status Run(const Plan& plan, const Handle& handle,
                     const Slot* slots) const = 0;
  virtual StatusOr<size_t> WorkspaceSize(const Config& config,
                                         const Slot* slots) const = 0;

  const Signature signature;
  const char* const class_name;
  const char* const doc;
  const Entry function;
  std::vector<int> (*const active_implementation_indices)(Device::Type);
  size_t (*const cache_size)();
  void (*const clear_cache)();

 protected:
  // Adds this to `All()`, so it must never be destroyed.
  Binding(const Signature& signature, const char* class_name, const char* doc,
          Entry function, std::vector<int> (*indices)(Device::Type),
          size_t (*cache_size)(), void (*clear_cache)());
  ~Binding() = default;
};

// The operator's function. Returns null with an exception set if it fails.
PyObject* CallFunction(const Binding& binding, const Arguments& arguments);

// An operator's kDoc, kParameters, kForms, kSeed, kInputOrOutput and
// ArgsOf(slots). The generator writes the specializations.
template <class Op>
struct Declaration;

template <class Op>
class BindingOf final : public Binding {
  using D = Declaration<Op>;

 public:
  // The extension has the operator if this is called before it is imported.
  static const BindingOf& Registered() {
    static const BindingOf binding;
    return binding;
  }

  void Tensors(const Slot* slots,
               Visitor<TensorArgument> visit) const override {
    visit(Schema<Op>::Tensors(D::ArgsOf(slots)));
  }

  CacheKey Key(const Slot* slots) const override {
    return Schema<Op>::Key(D::ArgsOf(slots));
  }

  Status Infer(const Slot* slots, Visitor<TensorSpec> visit) const override {
    const auto specs = Op::Infer(D::ArgsOf(slots));
    if (specs.ok()) visit(*specs);
    return specs.status();
  }

  Status Call(const Handle& handle, const Config& config,
              const Slot* slots) const override {
    return Op::Call(handle, config, D::ArgsOf(slots));
  }

  Status Make(const Config& config, const Slot* slots,
              Plan& plan) const override {
    INFINI_OPS_ASSIGN_OR_RETURN(op, Op::Make(config, D::ArgsOf(slots)));
    plan.implementation_index = op.implementation_index();
    plan.op = {new Op(std::move(op)),
               [](void* erased) { delete static_cast<Op*>(erased); }};
    return {};
  }

  Status Run(const Plan& plan, const Handle& handle,
             const Slot* slots) const override {
    return (*static_cast<const Op*>(plan.op.get()))(handle, D::ArgsOf(slots));
  }

  StatusOr<size_t> WorkspaceSize(const Config& config,
                                 const Slot* slots) const override {
    return Op::WorkspaceSize(config, D::ArgsOf(slots));
  }

 private:
  BindingOf()
      : Binding({Schema<Op>::kName, D::kParameters, D::kForms, D::kSeed,
                 D::kInputOrOutput},
                Schema<Op>::kClassName.data(), D::kDoc, &Function,
                &Op::active_implementation_indices, &Op::cache_size,
                &Op::clear_cache) {}

  // Its `self` is the module, as that of a function that can be pickled is.
  static PyObject* Function(PyObject*, PyObject* const* values,
                            Py_ssize_t positional, PyObject* keywords) {
    return CallFunction(Registered(),
                        {values, static_cast<size_t>(positional), keywords});
  }
};

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_BINDING_H_
