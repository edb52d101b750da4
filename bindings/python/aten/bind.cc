// Gives Python the operators that only ATen has. `_aten_class.py` makes
// their classes.

#include "bindings/python/bind.h"

#include <utility>

#include "bindings/python/aten/invocation.h"
#include "bindings/python/errors.h"
#include "ops/aten/table.h"

namespace infini::ops::python {
namespace {

constexpr char kHome[] = "infini.ops";

struct AtenFunction {
  const aten::Definition* definition;
};

struct PlannedFunction {
  const aten::Definition* definition;
  aten::Geometry geometry;
};

nb::object CallAten(PyObject* self, const Arguments& arguments) {
  const aten::Definition& definition =
      *nb::inst_ptr<AtenFunction>(self)->definition;
  return AtenInvocation(definition, arguments, Context::kAllOptions).Run();
}

nb::object CallPlanned(PyObject* self, const Arguments& arguments) {
  const auto& [definition, geometry] = *nb::inst_ptr<PlannedFunction>(self);
  AtenInvocation invocation(*definition, arguments, Context::kRunOptions);
  RaiseIfError(invocation.call().CheckHas(geometry));
  return invocation.Run();
}

nb::object Plan(const AtenFunction& function, nb::args positional,
                nb::kwargs keywords) {
  static PyMethodDef* const method =
      Vectorcall<CallPlanned>("__call__", nullptr);
  nb::object planned;
  WithArguments(positional, keywords, [&](const Arguments& arguments) {
    AtenInvocation invocation(*function.definition, arguments,
                              Context::kPlanOptions);
    planned = nb::cast(PlannedFunction{
        function.definition,
        ValueOrRaise(invocation.call().Plan(invocation.config()))});
  });
  return nb::steal(PyCFunction_NewEx(method, planned.ptr(), nullptr));
}

void BindAten(nb::module_& module) {
  nb::class_<PlannedFunction>(module, "_PlannedFunction");
  nb::class_<AtenFunction>(module, "_AtenFunction")
      // Python pickles a function as the attribute of its name of this object.
      .def("__reduce__",
           [](nb::handle) {
             return nb::make_tuple(
                 nb::module_::import_("importlib").attr("import_module"),
                 nb::make_tuple(kHome));
           })
      .def("plan", &Plan)
      .def("cache_size",
           [](const AtenFunction& self) {
             return aten::CacheSize(*self.definition);
           })
      .def("clear_cache", [](const AtenFunction& self) {
        aten::ClearCache(*self.definition);
      });
  const nb::str home(kHome);
  nb::dict functions;
  for (const aten::Definition* definition : aten::Definitions()) {
    const nb::object self = nb::cast(AtenFunction{definition});
    functions[definition->class_name] = nb::steal(PyCFunction_NewEx(
        Vectorcall<CallAten>(definition->name, definition->doc), self.ptr(),
        home.ptr()));
  }
  module.attr("_aten_functions") = functions;
}

const Registration kRegistration(&BindAten);

}  // namespace
}  // namespace infini::ops::python
