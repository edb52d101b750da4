// Defines the functions of `infini.ops`.

#ifndef INFINI_OPS_BINDINGS_PYTHON_BIND_H_
#define INFINI_OPS_BINDINGS_PYTHON_BIND_H_

#include <nanobind/nanobind.h>

#include <exception>
#include <functional>

#include "bindings/python/signature.h"

namespace infini::ops::python {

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

// Calls `function` on the arguments of a nanobind function.
void WithArguments(const nb::args& args, const nb::kwargs& kwargs,
                   const std::function<void(const Arguments&)>& function);

// Returns `work()` to Python, or null with its exception set.
template <class Work>
PyObject* ForPython(Work work) {
  try {
    return work().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// Describes `entry` to Python, for good. nanobind's `*args, **kwargs` would
// build a tuple and a dict for each call.
PyMethodDef* Vectorcall(const char* name, const char* doc, Entry entry);

template <nb::object (*kFunction)(PyObject*, const Arguments&)>
PyMethodDef* Vectorcall(const char* name, const char* doc) {
  return Vectorcall(
      name, doc,
      [](PyObject* self, PyObject* const* values, Py_ssize_t positional,
         PyObject* keywords) {
        return ForPython([&] {
          return kFunction(self,
                           {values, static_cast<size_t>(positional), keywords});
        });
      });
}

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_BIND_H_
