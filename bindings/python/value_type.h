#ifndef INFINI_OPS_BINDINGS_PYTHON_VALUE_TYPE_H_
#define INFINI_OPS_BINDINGS_PYTHON_VALUE_TYPE_H_

#include <nanobind/nanobind.h>

#include <vector>

namespace infini::ops::python {

// Gives a class equality, a repr, copying and pickling, from the properties
// that its constructor takes.
void MakeValueType(nanobind::handle type,
                   const std::vector<const char*>& names);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_VALUE_TYPE_H_
