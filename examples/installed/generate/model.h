// Llama's forward pass.

#ifndef GENERATE_MODEL_H_
#define GENERATE_MODEL_H_

#include <cstdint>
#include <vector>

#include "array.h"
#include "cache.h"
#include "config.h"
#include "weights.h"

namespace generate {

class Model {
 public:
  Model(const Config& config, Weights weights);

  ops::DataType dtype() const { return embedding_.dtype(); }

  // Adds `tokens` to the cache, and returns the logits of the one after them,
  // as `[1, vocab_size]` in float32.
  Array Forward(const std::vector<int64_t>& tokens, Cache& cache) const;

 private:
  struct Layer {
    Array attention_norm, qkv, output;
    Array mlp_norm, gate_up, down;
  };

  Layer TakeLayer(Weights& weights, int64_t index) const;

  Array Attention(const Layer& layer, const Array& x, const Step& step,
                  const Cache::Layer& pages, const Array& cos_sin) const;
  static Array Mlp(const Layer& layer, const Array& x);

  Config config_;
  Array embedding_;
  std::vector<Layer> layers_;
  Array norm_, head_;
};

}  // namespace generate

#endif  // GENERATE_MODEL_H_
