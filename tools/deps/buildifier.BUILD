alias(
    name = "buildifier",
    actual = "root/bin/buildifier",
    visibility = ["//visibility:public"],
)
