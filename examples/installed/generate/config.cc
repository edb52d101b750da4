#include "config.h"

#include "fail.h"
#include "settings.h"

namespace generate {
namespace {

Rope TakeRope(Settings& model) {
  // Before transformers 5, `rope_theta` stood beside a `rope_scaling`.
  const char* key =
      model.Has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  Settings settings(key, model.Take(key, Json::object()));
  const Json type = settings.TakeOneOf("rope_type", {"default", "llama3"},
                                       settings.Take("type", "default"));
  Rope rope;
  rope.theta =
      settings.TakePositive("rope_theta", model.Take("rope_theta", 1e4));
  if (type == "llama3") {
    rope.llama3 = {
        .factor = settings.TakePositive("factor"),
        .low_freq_factor = settings.TakePositive("low_freq_factor"),
        .high_freq_factor = settings.TakePositive("high_freq_factor"),
        .original_positions =
            settings.TakeCount("original_max_position_embeddings"),
    };
    if (rope.llama3->high_freq_factor <= rope.llama3->low_freq_factor)
      Fail("`high_freq_factor` must be above `low_freq_factor`");
  }
  settings.Finish();
  return rope;
}

std::set<int64_t> TakeEndTokens(Settings& settings) {
  std::set<int64_t> tokens;
  // JSON iterates over one number as over a list of it.
  for (const Json& token : settings.Take("eos_token_id")) {
    if (!token.is_number_unsigned())
      Fail("`eos_token_id` must hold token ids, got ", token);
    tokens.insert(token.get<int64_t>());
  }
  return tokens;
}

std::set<int64_t> ReadEndTokens(const std::filesystem::path& file) {
  Settings settings(file);
  const std::set<int64_t> tokens = TakeEndTokens(settings);
  settings.Assume("num_beams", 1);
  settings.Assume("repetition_penalty", 1);
  settings.Finish({"_from_model_config", "bos_token_id", "output_attentions",
                   "output_hidden_states", "pad_token_id",
                   "transformers_version", "use_cache",
                   // These are the command line's to say.
                   "do_sample", "max_length", "max_new_tokens", "temperature",
                   "top_k", "top_p"});
  return tokens;
}

}  // namespace

Config ReadConfig(const std::filesystem::path& folder) {
  Settings settings(folder / "config.json");
  settings.TakeOneOf("model_type", {"llama"});
  settings.Assume("hidden_act", "silu");
  settings.Assume("attention_bias", false);
  settings.Assume("mlp_bias", false);
  settings.Assume("rope_interleaved", false);

  Config config;
  config.vocab_size = settings.TakeCount("vocab_size");
  config.hidden_size = settings.TakeCount("hidden_size");
  config.intermediate_size = settings.TakeCount("intermediate_size");
  config.layers = settings.TakeCount("num_hidden_layers");
  config.heads = settings.TakeCount("num_attention_heads");
  config.kv_heads = settings.TakeCount("num_key_value_heads", config.heads);
  config.head_dim =
      settings.TakeCount("head_dim", config.hidden_size / config.heads);
  config.max_positions = settings.TakeCount("max_position_embeddings", 2048);
  config.epsilon = settings.TakePositive("rms_norm_eps", 1e-6);
  config.tied_head =
      settings.TakeOneOf("tie_word_embeddings", {false, true}, false);
  config.rope = TakeRope(settings);
  config.end_tokens = TakeEndTokens(settings);
  settings.Finish({"_name_or_path", "architectures", "attention_dropout",
                   "bos_token_id", "dtype", "initializer_range",
                   "is_llama_config", "pad_token_id", "pretraining_tp",
                   "torch_dtype", "transformers.js_config",
                   "transformers_version", "use_cache"});

  if (config.heads % config.kv_heads != 0)
    Fail("`num_key_value_heads` must divide ", config.heads, ", got ",
         config.kv_heads);
  if (config.head_dim % 2 != 0)
    Fail("`head_dim` must be even, got ", config.head_dim);
  if (const auto file = folder / "generation_config.json"; exists(file))
    config.end_tokens = ReadEndTokens(file);
  return config;
}

}  // namespace generate
