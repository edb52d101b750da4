// How a family chooses among its kernels. See docs/adding-a-kernel.md.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_KERNEL_TABLE_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_KERNEL_TABLE_H_

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/trace.h"

namespace infini::ops {

template <class Problem>
struct KernelEntry {
  std::string_view name;  // As the trace prints it.
  int last_variant;  // The highest implementation index that may choose it.
  bool (*supports)(const Problem&);
  size_t (*workspace_size)(const Problem&);  // The most that `run` acquires.
  Status (*run)(const Problem&);
};

// The fastest kernels come first. The last one supports any problem, at any
// implementation index.
template <class Problem>
using KernelTable = Span<KernelEntry<Problem>>;

inline constexpr int kAnyVariant = kAtenImplementation - 1;

template <class Problem>
bool AnyProblem(const Problem&) {
  return true;
}

template <class Problem>
size_t NoWorkspace(const Problem&) {
  return 0;
}

template <class Problem>
Status DoNothing(const Problem&) {
  return {};
}

// Gives a problem to the first kernel of a table that supports it.
template <class Problem>
class Dispatcher {
 public:
  explicit Dispatcher(KernelTable<Problem> table,
                      int variant = kNativeImplementation)
      : table_(table), variant_(variant) {}

  // Returns one that runs nothing, and raises `size` to each kernel's need.
  Dispatcher Measuring(size_t& size) const {
    Dispatcher measuring = *this;
    measuring.workspace_size_ = &size;
    return measuring;
  }

  Status operator()(const Problem& problem) const {
    const KernelEntry<Problem>* kernel = table_.begin();
    while (variant_ > kernel->last_variant || !kernel->supports(problem))
      ++kernel;
    if (workspace_size_) {
      *workspace_size_ =
          std::max(*workspace_size_, kernel->workspace_size(problem));
      return {};
    }
    TraceKernel(kernel->name);
    return kernel->run(problem);
  }

 private:
  KernelTable<Problem> table_;
  int variant_;
  size_t* workspace_size_ = nullptr;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_KERNEL_TABLE_H_
