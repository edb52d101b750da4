load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "nlohmann_json",
    hdrs = glob(["root/include/nlohmann/**"]),
    includes = ["root/include"],
    visibility = ["//visibility:public"],
)

# What CMake's `find_package` needs.
filegroup(
    name = "cmake_package",
    srcs = glob([
        "root/include/nlohmann/**",
        "root/share/cmake/nlohmann_json/*",
    ]),
    visibility = ["//visibility:public"],
)
