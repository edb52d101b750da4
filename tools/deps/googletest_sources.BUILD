load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "googletest_sources",
    srcs = [
        "root/googlemock/src/gmock-all.cc",
        "root/googletest/src/gtest-all.cc",
        "root/googletest/src/gtest_main.cc",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    includes = [
        "root/googlemock",
        "root/googlemock/include",
        "root/googletest",
        "root/googletest/include",
    ],
    linkstatic = True,
    textual_hdrs = glob([
        "root/*/include/**/*.h",
        "root/*/src/*",
    ]),
    visibility = ["//visibility:public"],
)
