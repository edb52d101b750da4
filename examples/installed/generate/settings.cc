#include "settings.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "fail.h"

namespace generate {
namespace {

Json Parse(const std::filesystem::path& file) {
  std::ifstream stream(file);
  if (!stream) Fail("cannot read ", file);
  return Json::parse(stream, nullptr, /*allow_exceptions=*/false);
}

}  // namespace

Settings::Settings(const std::filesystem::path& file)
    : Settings(file.filename(), Parse(file)) {}

Settings::Settings(std::string name, Json object)
    : name_(std::move(name)), object_(std::move(object)) {
  if (!object_.is_object()) Fail(name_, " must be a JSON object");
  std::erase_if(object_.get_ref<Json::object_t&>(),
                [](const auto& item) { return item.second.is_null(); });
}

Json Settings::Take(const std::string& key, const Json& fallback) {
  Json value = object_.value(key, fallback);
  object_.erase(key);
  return value;
}

int64_t Settings::TakeCount(const std::string& key, const Json& fallback) {
  const Json value = Take(key, fallback);
  if (value.is_number_integer() && value > 0 && value < (1 << 30)) return value;
  Fail(name_, ": `", key, "` must be a positive integer below 2^30, got ",
       value);
}

double Settings::TakePositive(const std::string& key, const Json& fallback) {
  const Json value = Take(key, fallback);
  if (value.is_number() && value > 0) return value;
  Fail(name_, ": `", key, "` must be a positive number, got ", value);
}

Json Settings::TakeOneOf(const std::string& key,
                         std::initializer_list<Json> values,
                         const Json& fallback) {
  const Json value = Take(key, fallback);
  if (std::ranges::count(values, value)) return value;
  Fail(name_, ": `", key, "` must be in ", Json(Json::array_t(values)),
       ", got ", value);
}

void Settings::Assume(const std::string& key, const Json& value) {
  TakeOneOf(key, {value}, value);
}

void Settings::Finish(std::initializer_list<const char*> harmless) {
  for (const char* key : harmless) object_.erase(key);
  if (!object_.empty())
    Fail(name_, ": `", object_.begin().key(), "` is not supported");
}

}  // namespace generate
