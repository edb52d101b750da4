#include "bindings/python/binding.h"

#include <vector>

namespace infini::ops::python {
namespace {

std::vector<const Binding*>& Bindings() {
  static std::vector<const Binding*> bindings;
  return bindings;
}

}  // namespace

const std::vector<const Binding*>& Binding::All() { return Bindings(); }

Binding::Binding(const Signature& signature, const char* class_name,
                 const char* doc, Entry function,
                 std::vector<int> (*indices)(Device::Type),
                 size_t (*cache_size)(), void (*clear_cache)())
    : signature(signature),
      class_name(class_name),
      doc(doc),
      function(function),
      active_implementation_indices(indices),
      cache_size(cache_size),
      clear_cache(clear_cache) {
  Bindings().push_back(this);
}

}  // namespace infini::ops::python
