load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "googletest",
    srcs = glob([
        "root/lib/libgmock.so.*",
        "root/lib/libgtest.so.*",
        "root/lib/libgtest_main.so.*",
    ]),
    hdrs = glob([
        "root/include/gmock/**/*.h",
        "root/include/gtest/**/*.h",
    ]),
    includes = ["root/include"],
    visibility = ["//visibility:public"],
)
