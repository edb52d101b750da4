// The C++ objects behind the C ABI's handle and config.

#ifndef INFINI_OPS_BINDINGS_C_OPTIONS_H_
#define INFINI_OPS_BINDINGS_C_OPTIONS_H_

#include <memory>
#include <utility>

#include "bindings/c/errors.h"
#include "infini/ops/c/core.h"
#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/handle.h"

struct infini_ops_config {
  std::unique_ptr<infini::ops::Config> value =
      std::make_unique<infini::ops::Config>();
  const char* first_option = nullptr;  // It gave `value` its class.
};

namespace infini::ops::c {

// Null stands for the default.
const Handle& HandleOf(const infini_ops_handle* handle);
const Config& ConfigOf(const infini_ops_config* config);

// Makes `config` a `T` if it has no option yet, and sets its option `name`.
template <class T, class Value>
infini_ops_status SetOption(infini_ops_config* config, const char* name,
                            Value T::* option, Value value) {
  return Guarded([&]() -> Status {
    if (!config) return InvalidArgument("`config` must not be null");
    if (!config->first_option) {
      auto typed = std::make_unique<T>();
      typed->set_implementation_index(config->value->implementation_index());
      config->value = std::move(typed);
      config->first_option = name;
    }
    T* const typed = dynamic_cast<T*>(config->value.get());
    if (!typed) {
      return InvalidArgument("`", name, "` and `", config->first_option,
                             "` are options of different configs");
    }
    typed->*option = value;
    return {};
  });
}

}  // namespace infini::ops::c

#endif  // INFINI_OPS_BINDINGS_C_OPTIONS_H_
