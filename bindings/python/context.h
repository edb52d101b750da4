#ifndef INFINI_OPS_BINDINGS_PYTHON_CONTEXT_H_
#define INFINI_OPS_BINDINGS_PYTHON_CONTEXT_H_

#include <nanobind/nanobind.h>

#include <cstddef>
#include <memory>

#include "bindings/python/producer.h"
#include "bindings/python/signature.h"
#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/handle.h"

namespace infini::ops::python {

// `infini.ops.Handle`.
struct PythonHandle {
  Stream stream;
  nb::object workspace;
};

// What any call from Python runs with: its options, its device and stream, and
// its producer's allocator. All methods but AcquireWorkspace need the GIL.
class Context : public Handle {
 public:
  // Which options the callable takes.
  enum Takes { kRunOptions = 1, kPlanOptions = 2, kAllOptions = 3 };

  const Config& config() const { return *config_; }
  Device device() const { return device_; }

  // Whether the call only compiles its kernel.
  bool precompiles() const { return precompiles_; }

  // Whether the stream may be another than torch's current one.
  bool has_foreign_stream() const;

  // The first tensor on the call's device.
  nb::handle leader() const { return leader_; }

  // Returns the argument that `tensor` is the view of, else null.
  virtual nb::handle SourceOf(const Tensor& tensor) const = 0;

  // Returns a torch argument of which `view` shows some elements, else null.
  virtual const Slot* OwnerOf(const Tensor& /*view*/) const { return nullptr; }

  // From the caller's handle, else from the producer's allocator.
  StatusOr<void*> AcquireWorkspace(size_t size) const override;

 protected:
  // Reading goes in this order.
  Status ReadOptions(const Options& options, Takes takes);
  void Precompile();  // The tensors then stand for ones on a card.
  Status ReadTensor(ArgumentName name, nb::handle object, Tensor& tensor,
                    nb::object& keep_alive, bool* is_complex = nullptr) const;
  Status ReadTensor(const char* name, Slot& slot) const {
    return ReadTensor(name, slot.object, slot.tensor, slot.keep_alive);
  }
  void Nominate(nb::handle tensor, Device device);
  Status FinishReading();

  Status AllocateInto(const char* name, const TensorSpec& spec,
                      Slot& slot) const;

  // Returns a seed from the producer's generator, or None if it has none.
  nb::object DrawSeed(bool as_tensor) const;

 private:
  Status ReadRunOptions(const Options& options);
  Status ReadPlanOptions(const Options& options);
  Status ReadWorkspace();
  void SetImplementation(int index);

  nb::handle leader_;
  Device device_;
  bool precompiles_ = false;

  Stream given_stream_;
  mutable Stream stream_;
  nb::object given_workspace_;
  mutable Slot workspace_;

  Config default_config_;
  std::unique_ptr<Config> changed_config_;
  const Config* config_ = &default_config_;
};

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_CONTEXT_H_
