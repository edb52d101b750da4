#include "bindings/python/triton_config.h"

#include <nanobind/stl/optional.h>

#include <string>
#include <string_view>
#include <utility>

#include "bindings/python/errors.h"
#include "bindings/python/parameter.h"

namespace infini::ops::python {
namespace {

Status Unknown(std::string_view name) {
  return InvalidArgument("Unknown Triton JIT config field `", name, "`");
}

// Calls `read(name, value)` for each item.
template <class Read>
Status ForEachItem(const char* what, nb::handle dict, Read read) {
  if (!nb::isinstance<nb::dict>(dict))
    return InvalidType("`", what, "` must be a dict, got ", TypeNameOf(dict));
  for (const auto [name, value] : nb::borrow<nb::dict>(dict))
    INFINI_OPS_RETURN_IF_ERROR(read(nb::str(name).c_str(), value));
  return {};
}

template <class Read>
Status ForEachMember(const char* what, nb::handle list, Read read) {
  if (!nb::isinstance<nb::list>(list) && !nb::isinstance<nb::tuple>(list))
    return InvalidType("`", what, "` must be a list, got ", TypeNameOf(list));
  for (const nb::handle member : list) INFINI_OPS_RETURN_IF_ERROR(read(member));
  return {};
}

Status ReadInto(const char* name, nb::handle value, int64_t& to) {
  INFINI_OPS_ASSIGN_OR_RETURN(read, ReadAttribute({name, Kind::kInt}, value));
  to = read.number.AsInteger();
  return {};
}

Status ReadInto(const char* name, nb::handle value, double& to) {
  INFINI_OPS_ASSIGN_OR_RETURN(read, ReadAttribute({name, Kind::kFloat}, value));
  to = read.number.AsDouble();
  return {};
}

Status ReadOption(const char* field, nb::handle value, TritonOptions& to) {
  const std::string_view name = field;
  if (name == "num_warps") return ReadInto(field, value, to.num_warps);
  if (name == "num_stages") return ReadInto(field, value, to.num_stages);
  if (name != "constexprs") return Unknown(name);
  return ForEachItem(field, value, [&](const char* key, nb::handle number) {
    // Triton tells True from 1.
    if (PyBool_Check(number.ptr())) {
      return InvalidType("`", key,
                         "` must be an integer, got bool; TritonKernel "
                         "takes constexprs of other types");
    }
    return ReadInto(key, number, to.constexprs[key]);
  });
}

Status ReadTuning(const char* field, nb::handle value, TritonAutoTuning& to) {
  const std::string_view name = field;
  if (name == "warmup_milliseconds")
    return ReadInto(field, value, to.warmup_milliseconds);
  if (name == "repetition_milliseconds")
    return ReadInto(field, value, to.repetition_milliseconds);
  if (name == "keys") {
    return ForEachMember(field, value, [&](nb::handle key) {
      to.keys.push_back(nb::str(key).c_str());
      return Status();
    });
  }
  if (name != "candidates") return Unknown(name);
  return ForEachMember(field, value, [&](nb::handle candidate) {
    TritonOptions& options = to.candidates.emplace_back();
    return ForEachItem("candidates[i]", candidate,
                       [&](const char* key, nb::handle item) {
                         return ReadOption(key, item, options);
                       });
  });
}

nb::dict DictOf(const TritonOptions& options) {
  nb::dict dict, constexprs;
  for (const auto& [name, value] : options.constexprs)
    constexprs[name.c_str()] = value;
  dict["num_warps"] = options.num_warps;
  dict["num_stages"] = options.num_stages;
  dict["constexprs"] = constexprs;
  return dict;
}

nb::dict DictOf(const TritonConfig& config) {
  if (!config.auto_tuning) return DictOf(config.options);
  nb::list candidates, keys;
  for (const TritonOptions& options : config.auto_tuning->candidates)
    candidates.append(DictOf(options));
  for (const std::string& key : config.auto_tuning->keys)
    keys.append(key.c_str());
  nb::dict dict, tuning;
  tuning["candidates"] = candidates;
  tuning["keys"] = keys;
  tuning["warmup_milliseconds"] = config.auto_tuning->warmup_milliseconds;
  tuning["repetition_milliseconds"] =
      config.auto_tuning->repetition_milliseconds;
  dict["auto_tuning"] = tuning;
  return dict;
}

}  // namespace

StatusOr<TritonConfig> ReadTritonConfig(nb::handle dict) {
  TritonConfig config;
  std::string fixed;
  INFINI_OPS_RETURN_IF_ERROR(
      ForEachItem("config", dict, [&](const char* field, nb::handle value) {
        if (std::string_view(field) != "auto_tuning")
          return ReadOption((fixed = field).c_str(), value, config.options);
        if (value.is_none()) return Status();
        TritonAutoTuning& tuning = config.auto_tuning.emplace();
        return ForEachItem(field, value, [&](const char* key, nb::handle item) {
          return ReadTuning(key, item, tuning);
        });
      }));
  if (config.auto_tuning && !fixed.empty())
    return InvalidArgument("with `auto_tuning`, `", fixed,
                           "` goes in each candidate");
  INFINI_OPS_RETURN_IF_ERROR(config.Check());
  return config;
}

void BindTritonConfig(nb::module_& module) {
  nb::class_<TritonConfig, Config> type(
      module, "TritonConfig",
      "Selects an operator's Triton kernel, and says how to compile it.");
  type.def(
      "__init__",
      [](TritonConfig* self, std::optional<int> index, nb::object warps,
         nb::object stages, nb::object constexprs, nb::object tuning,
         nb::kwargs fields) {
        for (const auto& [name, value] :
             {std::pair("num_warps", warps), std::pair("num_stages", stages),
              std::pair("constexprs", constexprs),
              std::pair("auto_tuning", tuning)}) {
          if (!value.is_none()) fields[name] = value;
        }
        new (self) TritonConfig(ValueOrRaise(ReadTritonConfig(fields)));
        self->set_implementation_index(index);
      },
      nb::arg("implementation_index").none() = kTritonImplementation,
      nb::arg("num_warps") = nb::none(), nb::arg("num_stages") = nb::none(),
      nb::arg("constexprs") = nb::none(), nb::arg("auto_tuning") = nb::none(),
      nb::arg("fields"));
  for (const char* name :
       {"num_warps", "num_stages", "constexprs", "auto_tuning"}) {
    type.def_prop_ro(name, [name](const TritonConfig& config) {
      return DictOf(config).attr("get")(name);
    });
  }
}

}  // namespace infini::ops::python
