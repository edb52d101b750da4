#ifndef INFINI_OPS_RUNTIME_CLONEABLE_H_
#define INFINI_OPS_RUNTIME_CLONEABLE_H_

#include <memory>
#include <type_traits>
#include <typeinfo>

#include "infini/ops/runtime/status.h"

namespace infini::ops::internal {

// Gives `Derived` a `Clone()` that copies it whole.
template <class Base, class Derived>
class Cloneable : public Base {
 public:
  std::unique_ptr<Base> Clone() const override {
    static_assert(std::is_final_v<Derived>,
                  "Mark the class final: its subclasses would be sliced.");
    const auto* self = dynamic_cast<const Derived*>(this);
    return self ? std::make_unique<Derived>(*self) : nullptr;
  }
};

// Clones `original`, unless the clone loses its type or what `same` compares.
template <class Base, class Same>
StatusOr<std::unique_ptr<const Base>> CheckedClone(const Base& original,
                                                   const char* kind,
                                                   Same same) {
  std::unique_ptr<const Base> clone = original.Clone();
  if (!clone || typeid(*clone) != typeid(original)) {
    return InvalidArgument("a clone of the ", kind,
                           " must keep its type: derive it from Cloneable",
                           kind, "<T>, where T is its own final class");
  }
  if (!same(*clone)) {
    return InvalidArgument("a clone of the ", kind,
                           " must keep its state: check its copy constructor");
  }
  return clone;
}

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_CLONEABLE_H_
