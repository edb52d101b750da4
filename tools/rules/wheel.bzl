"""The wheel of an `infini.ops` package."""

load(":python.bzl", "python_binary")

def infini_wheel(name, package, label = "", **kwargs):
    """A program that writes `package` as a wheel, to dist/ or to its `--output`.

    Args:
      name: The target's name.
      package: An `infini_python_package`.
      label: Tells the wheel from a full one: "engine" gives version 0.1.0+engine.
      **kwargs: Attributes that all rules have.
    """
    python_binary(
        name = name,
        main = Label("//tools:build_wheel.py"),
        data = [package],
        flags = [
            "--files=$(rlocationpaths {})".format(package),
            "--accelerator=$(ACCELERATOR)",
            "--cuda=$(CUDA)",
            "--label=" + label,
        ] + select({
            Label("//tools/toolchains:for_manylinux_aarch64"): ["--platform=manylinux_2_28_aarch64"],
            Label("//tools/toolchains:for_manylinux_x86_64"): ["--platform=manylinux_2_28_x86_64"],
            "//conditions:default": [],
        }),
        toolchains = [Label("//platforms:accelerator"), Label("//platforms/nvidia:cuda")],
        deps = [Label("//tools/distribution:metadata")],
        **kwargs
    )
