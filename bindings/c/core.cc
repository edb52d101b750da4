#include "infini/ops/c/core.h"

#include <optional>

#include "bindings/c/errors.h"
#include "bindings/c/options.h"
#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/threads.h"

struct infini_ops_handle {
  infini::ops::Handle value;
};

namespace infini::ops::c {
namespace {

// Reports `change(*object)`, or that the parameter `name` is null.
template <class T, class Change>
infini_ops_status Set(const char* name, T* object, Change change) {
  return Guarded([&]() -> Status {
    if (!object) return InvalidArgument("`", name, "` must not be null");
    change(*object);
    return {};
  });
}

}  // namespace

const Handle& HandleOf(const infini_ops_handle* handle) {
  return handle ? handle->value : HandleScope::current();
}

const Config& ConfigOf(const infini_ops_config* config) {
  // Never destroyed: other threads may still call while the process exits.
  static const auto* const plain = new Config;
  return config ? *config->value : *plain;
}

}  // namespace infini::ops::c

using infini::ops::c::Guarded;
using infini::ops::c::Set;

int32_t infini_ops_abi_version() { return INFINI_OPS_ABI_VERSION; }

const char* infini_ops_version() { return INFINI_OPS_VERSION; }

infini_ops_status infini_ops_handle_create(infini_ops_handle** handle) {
  return Set("handle", handle, [](auto& to) { to = new infini_ops_handle; });
}

void infini_ops_handle_destroy(infini_ops_handle* handle) { delete handle; }

infini_ops_status infini_ops_handle_set_stream(infini_ops_handle* handle,
                                               void* stream) {
  return Set("handle", handle, [&](auto& to) { to.value.set_stream(stream); });
}

infini_ops_status infini_ops_handle_set_workspace(infini_ops_handle* handle,
                                                  void* workspace,
                                                  size_t size_in_bytes) {
  return Set("handle", handle, [&](auto& to) {
    to.value.set_workspace(workspace);
    to.value.set_workspace_size_in_bytes(size_in_bytes);
  });
}

infini_ops_status infini_ops_config_create(infini_ops_config** config) {
  return Set("config", config, [](auto& to) { to = new infini_ops_config; });
}

void infini_ops_config_destroy(infini_ops_config* config) { delete config; }

infini_ops_status infini_ops_config_set_implementation_index(
    infini_ops_config* config, int32_t index) {
  return Set("config", config, [&](auto& to) {
    to.value->set_implementation_index(index == -1 ? std::nullopt
                                                   : std::optional(index));
  });
}

infini_ops_status infini_ops_set_num_threads(int32_t count) {
  return Guarded([&] { return infini::ops::set_num_threads(count); });
}

int32_t infini_ops_get_num_threads() { return infini::ops::get_num_threads(); }

void infini_ops_set_batch_invariant(bool enabled) {
  infini::ops::set_batch_invariant(enabled);
}

bool infini_ops_is_batch_invariant() {
  return infini::ops::is_batch_invariant();
}
