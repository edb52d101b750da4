// The switch with which a token's bits depend only on its own sequence. See
// docs/batch-invariance.md.

#ifndef INFINI_OPS_RUNTIME_BATCH_INVARIANCE_H_
#define INFINI_OPS_RUNTIME_BATCH_INVARIANCE_H_

#include <string_view>

#include "infini/ops/runtime/status.h"

namespace infini::ops {

// Sets it for the whole process, for the calls that start afterwards.
void set_batch_invariant(bool enabled);

// Returns what was set, else whether INFINI_OPS_BATCH_INVARIANT is on. Another
// thread may change it, so a kernel that sizes memory by it reads it once.
bool is_batch_invariant();

// The refusal of a call that cannot keep it. `reason` goes on from "batch
// invariance is on, and ".
Status BreaksBatchInvariance(std::string_view reason);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_BATCH_INVARIANCE_H_
