#ifndef INFINI_OPS_BINDINGS_PYTHON_OPERATORS_H_
#define INFINI_OPS_BINDINGS_PYTHON_OPERATORS_H_

#include <nanobind/nanobind.h>

namespace infini::ops::python {

// Gives each native operator that was linked in its function and its class.
void BindOperators(nanobind::module_& module);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_OPERATORS_H_
