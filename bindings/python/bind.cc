#include "bindings/python/bind.h"

#include <string_view>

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

std::optional<Device::Type> PlatformNamed(nb::handle device) {
  const nb::str text(device);
  std::string_view name = text.c_str();
  name = name.substr(0, name.find(':'));
  return name == "cuda" ? kCudaPlatform : DeviceTypeNamed(name);
}

void WithArguments(const nb::args& args, const nb::kwargs& kwargs,
                   const std::function<void(const Arguments&)>& function) {
  std::vector<PyObject*> values;
  for (nb::handle value : args) values.push_back(value.ptr());
  for (const auto [name, value] : kwargs) values.push_back(value.ptr());
  function({values.data(), args.size(), nb::tuple(kwargs.keys()).ptr()});
}

nb::list ToList(const std::vector<int>& values) {
  nb::list list;
  for (int value : values) list.append(value);
  return list;
}

}  // namespace infini::ops::python
