load("@infiniops//tools/rules:python.bzl", "python_site")

python_site(
    name = "site",
    folder = "%{root}",
    pins = glob(
        ["root/*.dist-info/METADATA"],
        allow_empty = True,
    ),
    visibility = ["//visibility:public"],
)
