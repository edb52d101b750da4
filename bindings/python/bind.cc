#include "bindings/python/bind.h"

#include <string>
#include <vector>

namespace infini::ops::python {
namespace {

std::vector<void (*)(nb::module_&)>& Registered() {
  static std::vector<void (*)(nb::module_&)> registered;
  return registered;
}

}  // namespace

Registration::Registration(void (*bind)(nb::module_&)) {
  Registered().push_back(bind);
}

void Registration::BindAll(nb::module_& module) {
  for (const auto bind : Registered()) bind(module);
}

void WithArguments(const nb::args& args, const nb::kwargs& kwargs,
                   const std::function<void(const Arguments&)>& function) {
  std::vector<PyObject*> values;
  for (nb::handle value : args) values.push_back(value.ptr());
  for (const auto [name, value] : kwargs) values.push_back(value.ptr());
  function({values.data(), args.size(), nb::tuple(kwargs.keys()).ptr()});
}

nb::object AsBuiltin(nb::object function, const char* name,
                     const char* signature, const char* doc) {
  const auto* text =
      new std::string(std::string(name) + signature + "\n--\n\n" + doc);
  auto* method = new PyMethodDef{
      name,
      reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&PyObject_Call)),
      METH_VARARGS | METH_KEYWORDS, text->c_str()};
  return nb::steal(
      PyCFunction_NewEx(method, function.ptr(), nb::str("infini.ops").ptr()));
}

PyMethodDef* Vectorcall(const char* name, const char* doc, Entry entry) {
  return new PyMethodDef{
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)),
      METH_FASTCALL | METH_KEYWORDS, doc};
}

}  // namespace infini::ops::python
