#include "ops/selective_state_update/problem.h"

namespace infini::ops::aten {

Status Compose(const SelectiveStateUpdate::Args& args) {
  return RunSelectiveScan(ScanOf(args));
}

}  // namespace infini::ops::aten
