#include <algorithm>
#include <cstdint>

#include "ops/flash_mla_with_kvcache/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

// Calls `visit(data, sequence_stride, token_stride)` for each array of a sparse
// problem that has a part for each query token.
template <class Visit>
void ForEachArray(Attention& attention, int64_t slots_token_stride,
                  Visit visit) {
  for (Strided* array :
       {&attention.q, &attention.out, &attention.lse, &attention.q_descale,
        &attention.k_descale, &attention.v_descale})
    visit(array->data, array->outer_stride, array->position_stride);
  visit(attention.slots.data, attention.slots.row_stride, slots_token_stride);
  visit(attention.key_ends.data, attention.key_ends.row_stride, 0);
}

// Each query token has keys of its own, and so is a sequence of the problem.
// Where no one stride steps through them all, the host loops over the shorter
// of the two dimensions.
Status DispatchSparse(Attention attention, int64_t slots_token_stride,
                      const Dispatcher<Attention>& dispatch) {
  const int64_t sequences = attention.batch, tokens = attention.query_capacity;
  bool merges = true;
  ForEachArray(attention, slots_token_stride,
               [&](const char*, int64_t sequence_stride, int64_t token_stride) {
                 merges &= sequence_stride == tokens * token_stride;
               });
  const bool along_tokens = merges || tokens > sequences;
  const int64_t problems = merges ? 1 : std::min(sequences, tokens);
  attention.batch = attention.rows = sequences * tokens / problems;
  attention.query_capacity = 1;
  for (int64_t i = 0; i < problems; ++i) {
    Attention part = attention;
    ForEachArray(part, slots_token_stride,
                 [&](auto& data, int64_t& stride, int64_t token_stride) {
                   if (data) data += i * (along_tokens ? stride : token_stride);
                   if (along_tokens) stride = token_stride;
                 });
    part.q.position_stride = part.out.position_stride = 0;
    part.lse.position_stride = 0;
    INFINI_OPS_RETURN_IF_ERROR(dispatch(part));
  }
  return {};
}

class FlashMlaWithKvcacheKernel final
    : public FamilyKernel<FlashMlaWithKvcache, Attention> {
 public:
  FlashMlaWithKvcacheKernel(const Config& config, const Args&)
      : FamilyKernel(AttentionKernels(), config) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<Attention>& dispatch) const override {
    if (args.softmax_lse.numel() == 0) return {};
    if (!args.indices.defined()) return dispatch(ProblemOf(args));
    return DispatchSparse(ProblemOf(args), ByteStride(args.indices, 1),
                          dispatch);
  }
};

INFINI_OPS_END_KERNEL
