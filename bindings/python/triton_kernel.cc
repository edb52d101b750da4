#include "bindings/python/triton_kernel.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/python/bind.h"
#include "bindings/python/errors.h"
#include "bindings/python/invocation.h"
#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/jit/python.h"
#include "infini/ops/triton_kernel.h"

namespace infini::ops::python {
namespace {

using jit::Argument;

bool IsDividedAxis(nb::handle object) {
  return IsList(object) && nb::len(object) == 2 &&
         nb::isinstance<nb::str>(object[1]);
}

StatusOr<jit::GridAxis> ReadAxis(nb::handle axis) {
  const bool is_divided = IsDividedAxis(axis);
  const nb::object count = is_divided ? axis[0] : nb::borrow(axis);
  INFINI_OPS_ASSIGN_OR_RETURN(read, ReadAttribute({"grid", Kind::kInt}, count));
  return jit::GridAxis{read.number.AsInteger(),
                       is_divided ? nb::borrow<nb::str>(axis[1]).c_str() : ""};
}

StatusOr<jit::Grid> ReadGrid(nb::handle object) {
  const bool is_one = !IsList(object) || IsDividedAxis(object);
  const size_t axes = is_one ? 1 : nb::len(object);
  jit::Grid grid;
  if (axes > grid.size())
    return InvalidArgument("`grid` must have at most 3 axes, got ", axes);
  for (size_t i = 0; i < axes; ++i) {
    INFINI_OPS_ASSIGN_OR_RETURN(
        axis, ReadAxis(is_one ? nb::borrow(object) : object[i]));
    grid[i] = axis;
  }
  return grid;
}

// What a function's signature says of a parameter.
struct Passing {
  explicit Passing(nb::handle described)
      : name(nb::cast<std::string>(described.attr("name"))),
        knows_one(nb::cast<bool>(described.attr("knows_one"))),
        knows_alignment(nb::cast<bool>(described.attr("knows_alignment"))),
        is_pointer(nb::cast<bool>(described.attr("is_pointer"))),
        is_written(
            nb::cast<std::optional<bool>>(described.attr("is_written"))) {
    if (const nb::object type = described.attr("dtype"); !type.is_none())
      dtype = ValueOrRaise(ReadAttribute({name.c_str(), Kind::kDataType}, type))
                  .dtype;
  }

  StatusOr<Argument> Of(const Slot& slot) const {
    Argument argument = slot.tensor;
    const bool is_tensor = slot.tensor.defined(),
               is_number = !slot.attribute.none;
    if (dtype && (is_pointer ? is_number : is_tensor))
      return InvalidType("`", name, "` must be a ",
                         is_pointer ? "tensor" : "number");
    if (is_tensor && is_written == true && !slot.tensor.writable())
      return InvalidArgument("`", name, "` must be writable");
    if (is_tensor) argument.dtype = dtype.value_or(argument.dtype);
    if (is_number) {
      const Scalar number = slot.attribute.number;
      if (dtype) INFINI_OPS_RETURN_IF_ERROR(CheckHolds(number));
      argument = dtype ? Argument::Typed(number, *dtype) : number;
    }
    argument.is_one &= knows_one;
    argument.is_multiple_of_16 &= knows_alignment;
    argument.is_written &= is_written.value_or(true);
    return argument;
  }

  Status CheckHolds(Scalar number) const {
    if (IsFloat(*dtype)) return {};
    if (number.IsWhole()) return CheckFits(name.c_str(), number, *dtype);
    return InvalidArgument("`", name, "` must be a whole number, got ",
                           number.AsDouble());
  }

  std::string name;
  std::optional<DataType> dtype;  // From an annotation.
  bool knows_one;
  bool knows_alignment;
  bool is_pointer;
  std::optional<bool> is_written;
};

class UserKernel {
 public:
  UserKernel(std::string name, std::string text,
             TritonOptions::Constexprs constexprs, nb::list parameters)
      : name_(name),
        kernel_({std::move(name), std::move(text), std::move(constexprs)}) {
    passings_.reserve(parameters.size());  // Their names must stay in place.
    for (const nb::handle described : parameters) {
      form_.push_back(passings_.size());
      Parameter parameter = {
          passings_.emplace_back(described).name.c_str(), Kind::kOperand,
          nb::cast<bool>(described.attr("is_required")), /*takes_none=*/true};
      if (const nb::object value = described.attr("default"); !value.is_none())
        parameter.default_value = ValueOrRaise(ReadAttribute(parameter, value));
      parameters_.push_back(parameter);
    }
  }
  UserKernel(const UserKernel&) = delete;

  void Call(const Arguments& all) const { RaiseIfError(Launch(all).In(name_)); }

 private:
  Status Launch(const Arguments& all) const {
    if (all.positional == 0) return InvalidType("the grid must come first");
    INFINI_OPS_ASSIGN_OR_RETURN(grid, ReadGrid(all.values[0]));
    const Signature signature = {name_, parameters_, {&form_, 1}};
    std::vector<Slot> slots(parameters_.size());
    const Invocation call(signature, slots.data(),
                          {all.values + 1, all.positional - 1, all.keywords},
                          Invocation::kAllOptions);
    SmallVector<Argument, 32> arguments;
    SmallVector<jit::TuningKey, 16> keys;
    AutogradRecord record(name_);
    for (size_t i = 0; i < slots.size(); ++i) {
      INFINI_OPS_ASSIGN_OR_RETURN(argument, passings_[i].Of(slots[i]));
      arguments.push_back(argument);
      if (slots[i].tensor.defined() && !call.precompiles()) {
        record.Add(slots[i].object, argument.is_written
                                        ? AutogradRecord::kUpdated
                                        : AutogradRecord::kRead);
      }
      if (argument.kind == Argument::Kind::kNumber && !IsFloat(argument.dtype))
        keys.push_back({passings_[i].name, argument.bits});
    }
    record.CheckMayRun();
    INFINI_OPS_RETURN_IF_ERROR(
        kernel_.Launch(call, call.config(), {grid, arguments, keys}));
    record.CommitWrites();
    return {};
  }

  std::string name_;
  TritonKernel kernel_;
  std::vector<Passing> passings_;
  std::vector<Parameter> parameters_;
  Form form_;
};

nb::object CallKernel(PyObject* self, const Arguments& arguments) {
  if (!nb::inst_ready(self))
    Raise(InvalidType("TritonKernel.__init__ was not called"));
  nb::inst_ptr<UserKernel>(self)->Call(arguments);
  return nb::none();
}

}  // namespace

void BindTritonKernel(nb::module_& module) {
  nb::class_<UserKernel> type(module, "_TritonKernel");
  type.def(nb::init<std::string, std::string, TritonOptions::Constexprs,
                    nb::list>());
  type.attr("__call__") = nb::steal(PyDescr_NewMethod(
      reinterpret_cast<PyTypeObject*>(type.ptr()),
      Vectorcall<CallKernel>("__call__",
                             "Launches it on a grid, with its arguments.")));

  Define(
      module, "precompile", "(target, calls)",
      "Has `calls()` fill the cache with its Triton kernels, and run none.",
      [](const std::string& target, nb::callable calls) {
        const jit::AheadOfTime scope(target);
        calls();
      },
      nb::arg("target"), nb::arg("calls"));

  if (const nb::object python = nb::module_::import_("sys").attr("executable");
      nb::bool_(python))
    jit::SetDefaultPython(nb::cast<std::string>(python));
}

}  // namespace infini::ops::python
