"""Builds what `cutape export` writes, with every warning an error."""

import re

from driving import BUILD, cutape_json, run

STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]


def configured(pattern):
    """The build's own settings whose names match."""
    return re.findall(rf"^(?:{pattern}):\w+=(.+)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)


def compile_cpp(*arguments):
    headers = configured("CUTAPE_INCLUDE_(?:cuda|crt|nv|cudnn|cublas)\\w*")
    includes = [word for folder in dict.fromkeys(headers) for word in ("-isystem", folder)]
    built = run(*configured("CMAKE_CXX_COMPILER"), *STRICT, *includes, *arguments, timeout=600)
    assert built.returncode == 0, built.stderr[:3000]


def build_export(folder, libraries):
    folders = {str(library).rpartition("/")[0] for library in libraries}
    # The compiler's glibc may be older than the libraries need.
    linking = "-Wl,--allow-shlib-undefined,-rpath," + ":".join(folders)
    compile_cpp(folder / "reproducer.cpp", "-o", folder / "reproducer", *libraries, linking)
    return folder / "reproducer"


def real_libraries():
    return configured("CUTAPE_CUDNN|CUTAPE_CUBLAS|CUTAPE_CUBLASLT|CUTAPE_CUDART")


def export(trace, folder, *arguments, **options):
    return cutape_json("export", trace, *arguments, "-o", folder, **options)


def check_syntax(folders):
    """One compiler run for them all, since most of its time goes to the headers."""
    sources = [(folder / "reproducer.cpp").read_text() for folder in folders]
    includes = dict.fromkeys(
        line for source in sources for line in re.findall("^#include .*", source, re.MULTILINE)
    )
    together = folders[0].parent / "together.cpp"
    together.write_text(
        "\n".join(includes)
        + "".join(
            f'\nnamespace program_{number} {{\n#include "{folder}/reproducer.cpp"\n}}'
            for number, folder in enumerate(folders)
        )
    )
    compile_cpp("-fsyntax-only", together)
