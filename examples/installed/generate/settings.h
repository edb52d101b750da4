// A JSON object whose keys are taken one by one, so that none goes unheeded.

#ifndef GENERATE_SETTINGS_H_
#define GENERATE_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>

namespace generate {

using Json = nlohmann::json;

// A key that is null counts as absent, and an absent one gives the `fallback`.
class Settings {
 public:
  explicit Settings(const std::filesystem::path& file);
  Settings(std::string name, Json object);

  bool Has(const std::string& key) const { return object_.contains(key); }

  Json Take(const std::string& key, const Json& fallback = {});
  int64_t TakeCount(const std::string& key, const Json& fallback = {});
  double TakePositive(const std::string& key, const Json& fallback = {});
  Json TakeOneOf(const std::string& key, std::initializer_list<Json> values,
                 const Json& fallback = {});

  // Refuses a key that has any other value.
  void Assume(const std::string& key, const Json& value);

  // Refuses any key that is left, other than these.
  void Finish(std::initializer_list<const char*> harmless = {});

 private:
  std::string name_;
  Json object_;
};

}  // namespace generate

#endif  // GENERATE_SETTINGS_H_
