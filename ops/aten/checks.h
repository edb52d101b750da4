// The checks that torch lacks on some device. Without them it would reach
// outside a tensor, or return memory that it never wrote. names.toml says which
// operators have which.

#ifndef INFINI_OPS_OPS_ATEN_CHECKS_H_
#define INFINI_OPS_OPS_ATEN_CHECKS_H_

#include "ops/aten/checker.h"

namespace infini::ops::aten::checks {

// Makes a `Definition::check` of one of those below.
template <void (*kCheck)(Checker&)>
Status Run(const OverloadCall& call) {
  Checker checker(call);
  kCheck(checker);
  return checker.status();
}

void BatchNorm(Checker& c);
void BinaryCrossEntropy(Checker& c);
void BinaryCrossEntropyBackward(Checker& c);
void ChunkCat(Checker& c);
void Convolution(Checker& c);
void CooToCsr(Checker& c);
void CsrToCoo(Checker& c);
void FftDimensions(Checker& c);
void LdlSolve(Checker& c);
void LinearCombination(Checker& c);
void LuSolve(Checker& c);
void LuUnpack(Checker& c);
void MarginLoss(Checker& c);
void NllLossBackward(Checker& c);
void Noise(Checker& c);
void PlanesBackward(Checker& c);
void Set(Checker& c);
void SmoothL1LossBackward(Checker& c);
void SoftmaxBackward(Checker& c);

}  // namespace infini::ops::aten::checks

#endif  // INFINI_OPS_OPS_ATEN_CHECKS_H_
