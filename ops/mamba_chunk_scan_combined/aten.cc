#include "ops/mamba_chunk_scan_combined/problem.h"

namespace infini::ops::aten {

Status Compose(const MambaChunkScanCombined::Args& args) {
  return RunSelectiveScan(ScanOf(args));
}

}  // namespace infini::ops::aten
