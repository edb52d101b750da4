// The extension `infini.ops._C`: what all operators share, then each operator
// that was linked in.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/python/bind.h"
#include "infini/ops/threads.h"
#include "platforms/cpu/simd.h"

namespace infini::ops::python {
namespace {

void BindCore(nb::module_& module) {
  module.attr("__version__") = INFINI_OPS_VERSION;

  nb::class_<Config>(module, "Config", "Chooses how an operator computes.")
      .def(
          "__init__",
          [](Config* self, std::optional<int> index) {
            (new (self) Config)->set_implementation_index(index);
          },
          nb::arg("implementation_index") = nb::none())
      .def_prop_rw("implementation_index", &Config::implementation_index,
                   &Config::set_implementation_index,
                   nb::for_setter(nb::arg("index").none()));

  nb::class_<PythonHandle>(module, "Handle",
                           "What a call runs with: a raw stream address, and a "
                           "tensor of scratch memory.")
      .def(nb::init<Stream, nb::object>(), nb::arg("stream") = nb::none(),
           nb::arg("workspace") = nb::none())
      .def_rw("stream", &PythonHandle::stream,
              nb::for_setter(nb::arg("stream").none()))
      .def_rw("workspace", &PythonHandle::workspace,
              nb::for_setter(nb::arg("workspace").none()));

  module.def(
      "set_num_threads",
      [](int count) { RaiseIfError(set_num_threads(count)); }, nb::arg("count"),
      "Sets how many threads the CPU kernels use.");
  module.def("get_num_threads", &get_num_threads,
             "Returns how many threads the CPU kernels use.");
  module.def("simd_target", &cpu::SimdTargetName,
             "Returns the instruction set of the CPU kernels: avx512, avx2 or "
             "baseline.");
}

}  // namespace
}  // namespace infini::ops::python

NB_MODULE(_C, module) {
  infini::ops::python::BindCore(module);
  infini::ops::python::Registration::BindAll(module);
}
