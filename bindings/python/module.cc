// The extension `infini.ops._C`: what all operators share, then each operator
// that was linked in.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/python/bind.h"
#include "bindings/python/context.h"
#include "bindings/python/errors.h"
#include "bindings/python/operators.h"
#include "bindings/python/threads.h"
#include "bindings/python/torch_backend.h"
#include "bindings/python/triton_config.h"
#include "bindings/python/triton_kernel.h"
#include "bindings/python/value_type.h"
#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/threads.h"
#include "platforms/accelerator.h"
#include "platforms/cpu/simd.h"

namespace infini::ops::python {
namespace {

void BindCore(nb::module_& module) {
  module.attr("__version__") = INFINI_OPS_VERSION;
  module.attr("_gpu_platform") = NameOf(kGpuPlatform);
  module.attr("_has_nvidia_overrides") = kHasNvidiaOverrides;
  module.attr("_cuda_release") = kCudaRelease;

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

  BindTorchBackend(module);
  BindTritonConfig(module);
  BindTritonKernel(module);

  nb::class_<PythonHandle>(module, "Handle",
                           "What a call runs with: a raw stream address, and a "
                           "tensor of scratch memory.")
      .def(nb::init<Stream, nb::object>(), nb::arg("stream") = nb::none(),
           nb::arg("workspace") = nb::none())
      .def_rw("stream", &PythonHandle::stream,
              nb::for_setter(nb::arg("stream").none()))
      .def_rw("workspace", &PythonHandle::workspace,
              nb::for_setter(nb::arg("workspace").none()));

  MakeValueType(module.attr("Config"), {"implementation_index"});
  MakeValueType(module.attr("TritonConfig"),
                {"implementation_index", "num_warps", "num_stages",
                 "constexprs", "auto_tuning"});
  MakeValueType(module.attr("Handle"), {"stream", "workspace"});

  Define(
      module, "set_num_threads", "(count)",
      "Sets how many threads the CPU kernels use.",
      [](int count) { RaiseIfError(set_num_threads(count)); },
      nb::arg("count"));
  Define(module, "get_num_threads", "()",
         "Returns how many threads the CPU kernels use.", [] {
           FollowTorchThreads();
           return get_num_threads();
         });
  Define(module, "set_batch_invariant", "(enabled)",
         "Sets whether a token's bits depend only on its own sequence.",
         &set_batch_invariant, nb::arg("enabled"));
  Define(module, "is_batch_invariant", "()",
         "Returns whether a token's bits depend only on its own sequence.",
         &is_batch_invariant);
  Define(module, "simd_target", "()",
         "Returns the instruction set of the CPU kernels, such as avx2.",
         &cpu::SimdTargetName);
}

}  // namespace
}  // namespace infini::ops::python

NB_MODULE(_C, module) {
  // torch.compile keeps its callers' globals alive past the interpreter's end.
  nanobind::set_leak_warnings(false);
  infini::ops::python::BindCore(module);
  infini::ops::python::BindOperators(module);
  infini::ops::python::Registration::BindAll(module);
}
