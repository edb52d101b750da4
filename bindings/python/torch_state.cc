#include "bindings/python/torch_state.h"

#include <dlfcn.h>
#include <nanobind/stl/string.h>

#include <atomic>
#include <cstring>
#include <string>

namespace infini::ops::python::torch_state {
namespace {

// `_torch_fields.Fields`, which describes each.
struct Fields {
  explicit Fields(nb::handle found)
      : impl(nb::cast<uintptr_t>(found.attr("impl"))),
        storage_offset(nb::cast<uintptr_t>(found.attr("storage_offset"))),
        keys(nb::cast<uintptr_t>(found.attr("keys"))),
        autograd_meta(nb::cast<uintptr_t>(found.attr("autograd_meta"))),
        version_counter(nb::cast<uintptr_t>(found.attr("version_counter"))),
        version(nb::cast<uintptr_t>(found.attr("version"))),
        negation(nb::cast<uint64_t>(found.attr("negation"))),
        density(nb::cast<uint64_t>(found.attr("density"))),
        is_grad_enabled(reinterpret_cast<bool (*)()>(
            nb::cast<uintptr_t>(found.attr("is_grad_enabled")))),
        library(reinterpret_cast<void*>(
            nb::cast<uintptr_t>(found.attr("library")))),
        thread_keys(nb::cast<std::string>(found.attr("thread_keys"))),
        tracing(nb::cast<uint64_t>(found.attr("tracing"))),
        autograd(nb::cast<uint64_t>(found.attr("autograd"))) {}

  uintptr_t impl, storage_offset, keys, autograd_meta, version_counter, version;
  uint64_t negation, density;
  bool (*is_grad_enabled)();
  void* library;
  std::string thread_keys;
  uint64_t tracing, autograd;
};

// The GIL guards these.
bool probed = false;
const Fields* known_fields = nullptr;

[[gnu::noinline]] void Probe() {
  const nb::object found =
      nb::module_::import_("infini.ops._torch_fields").attr("find")();
  if (!found.is_none()) known_fields = new Fields(found);
  probed = true;
}

// Null if this torch does not show them.
inline const Fields* KnownFields() {
  if (!probed) Probe();
  return known_fields;
}

uint64_t WordAt(uintptr_t address) {
  uint64_t word;
  std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof(word));
  return word;
}

uintptr_t ImplOf(nb::handle tensor, const Fields& fields) {
  return WordAt(reinterpret_cast<uintptr_t>(tensor.ptr()) + fields.impl);
}

}  // namespace

Hidden HiddenOf(nb::handle tensor) {
  const Fields* fields = KnownFields();
  if (!fields) {
    return {true, tensor.attr("is_neg")().is(Py_True),
            nb::cast<uint64_t>(tensor.attr("storage_offset")())};
  }
  const uintptr_t impl = ImplOf(tensor, *fields);
  const uint64_t keys = WordAt(impl + fields->keys);
  return {(keys & fields->density) != 0, (keys & fields->negation) != 0,
          WordAt(impl + fields->storage_offset)};
}

bool MayHaveAutogradState(nb::handle tensor) {
  const Fields* fields = KnownFields();
  return !fields || WordAt(ImplOf(tensor, *fields) + fields->autograd_meta);
}

bool IsInference(nb::handle tensor) {
  const Fields* fields = KnownFields();
  return fields ? !WordAt(ImplOf(tensor, *fields) + fields->version_counter)
                : tensor.attr("is_inference")().is(Py_True);
}

void RaiseVersion(nb::handle tensor) {
  const Fields* fields = KnownFields();
  if (!fields) {
    nb::module_::import_("torch.autograd.graph")
        .attr("increment_version")(tensor);
  } else if (const uintptr_t counter =
                 WordAt(ImplOf(tensor, *fields) + fields->version_counter)) {
    ++*reinterpret_cast<std::atomic<uint32_t>*>(counter + fields->version);
  }
}

bool IsGradEnabled() {
  if (const Fields* fields = KnownFields()) return fields->is_grad_enabled();
  return nb::module_::import_("torch").attr("is_grad_enabled")().is(Py_True);
}

bool HasDualLevel() {
  static PyObject* const kName = PyUnicode_InternFromString("_current_level");
  static PyObject* module = nullptr;  // A guard would deadlock with the GIL.
  if (!module)
    module = nb::module_::import_("torch.autograd.forward_ad").release().ptr();
  PyObject* level = PyDict_GetItem(PyModule_GetDict(module), kName);
  return !level || PyLong_AsLong(level) >= 0;
}

Modes CurrentModes() {
  const Fields* fields = KnownFields();
  if (!fields) {
    const nb::object torch = nb::module_::import_("torch");
    return {true, torch.attr("is_inference_mode_enabled")().is(Py_False)};
  }
  // The keys that this thread includes, and those that it excludes.
  thread_local const uint64_t* keys = nullptr;
  if (!keys) {
    keys = static_cast<const uint64_t*>(
        dlsym(fields->library, fields->thread_keys.c_str()));
  }
  return {(keys[0] & fields->tracing) != 0, (keys[1] & fields->autograd) == 0};
}

}  // namespace infini::ops::python::torch_state
