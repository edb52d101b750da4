// Views of the tensors of array libraries, and new tensors of their kind.

#ifndef INFINI_OPS_BINDINGS_PYTHON_PRODUCER_H_
#define INFINI_OPS_BINDINGS_PYTHON_PRODUCER_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>

#include "infini/ops/runtime/device.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/torch/backend.h"

namespace infini::ops::python {

namespace nb = nanobind;

// A raw stream address, or none yet.
using Stream = std::optional<uintptr_t>;

bool IsTensor(nb::handle object);
bool IsTorchTensor(nb::handle object);

// Makes `tensor` a view of `object`, which IsTensor. The view is good while the
// object and `keep_alive` live. The first tensor on a GPU sets an empty
// `stream` to its producer's current one. A failure's message lacks only its
// subject. With `is_complex`, a complex torch tensor is taken as pairs of
// reals.
Status View(nb::handle object, Tensor& tensor, nb::object& keep_alive,
            Stream& stream, bool* is_complex = nullptr);

// Takes a platform's name, a torch device type, or a device of either as text.
std::optional<Device::Type> PlatformNamed(nb::handle device);

nb::tuple ToTuple(Span<int64_t> integers);

void SetWritable(Tensor& tensor, bool writable);

// Returns a new tensor of the kind of `like`, which is on `device`. An empty
// `stream` is the producer's current one.
StatusOr<nb::object> Allocate(nb::handle like, Device device,
                              const TensorSpec& spec, Stream stream);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_PRODUCER_H_
