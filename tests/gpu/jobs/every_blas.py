"""Calls every BLAS level 1 to 3 function that cuBLAS's header declares, with small valid arguments.

    python every_blas.py INCLUDE_FOLDER... [--device-scalars]

Arguments are chosen by parameter name, so this shares no table with cutape's replay.
"""

import ctypes
import pathlib
import re
import sys

import cupy

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[3] / "schema" / "api" / "generator"))
import headers

ROUTINES = re.compile(
    r"cublas(?!Xt|Lt|Uint8)[ISDCZHT]{0,3}[sdcz]?(amax|amin|asum|nrm2|scal|axpy|copy|dot[cu]?|rot(m|g|mg)?|swap|"
    r"(ge|gb|sy|he|sb|hb|sp|hp|tr|tb|tp)[ms]v|ger[uc]?|(sy|he|sp|hp)r2?|gemm(3m)?|(sy|he)r2?k(x|3m)?|"
    r"(sy|he|tr)mm|trsm|geam|dgmm|tpttr|trttp)(Strided|Grouped)?(Batched)?(Ex)?(_v2)?(_64)?",
    re.IGNORECASE,
)
# Every size differs, so that a replay that confuses two of them allocates too little.
SIZES = {"m": 40, "n": 24, "k": 12, "kl": 3, "ku": 5, "batchCount": 3, "group_count": 2, "group_size": 2}
CUDA_R_32F, CUDA_C_32F, COMPUTE_32F = 0, 4, 68
keep = []


def device(value):
    keep.append(value)
    return ctypes.c_void_p(value.data.ptr)


def matrix():
    return cupy.full(1 << 16, 1e-3, "float32")


def number(function, name, flip):
    """`flip` picks the other transposition, side and triangle."""
    if name.startswith("ld"):
        return 48
    if name.startswith("inc"):
        return 1 if "dgmm" in function else 2
    if name.startswith("stride"):
        return 4096
    if name == "computeType":
        return COMPUTE_32F
    if name.lower().endswith("type"):
        return CUDA_C_32F if re.match("cublasC(gemm|syrk|herk)", function) else CUDA_R_32F
    if name.startswith("trans"):
        return (2 if "her" in function else 1) if flip else 0
    if name in ("side", "mode", "uplo"):
        return int(flip)
    return SIZES.get(name, -1 if name == "algo" else 0)


def argument(function, parameter, flip, device_scalars):
    name = parameter.name
    integer = ctypes.c_int64 if "64" in parameter.base or "long" in parameter.base else ctypes.c_int
    if not parameter.pointers:
        return integer(number(function, name, flip))
    if parameter.pointers == 2:
        return device(cupy.array([device(matrix()).value for _ in range(4)], "uint64"))
    if re.fullmatch(r"[ABCxy]|AP", name):
        return device(matrix())
    if (name.endswith("_array") and not name.startswith(("alpha", "beta"))) or name == "group_size":
        return (integer * 2)(*[number(function, name.removesuffix("_array"), flip)] * 2)
    if device_scalars:
        return device(cupy.full(16, 0.5, "float32"))
    return (ctypes.c_float * 16)(*[-1.0 if name == "param" else 0.5] * 16)


def main():
    device_scalars = "--device-scalars" in sys.argv
    folders = [word for word in sys.argv[1:] if not word.startswith("--")]
    library = ctypes.CDLL(f"libcublas.so.{cupy.cuda.runtime.runtimeGetVersion() // 1000}")
    handle = ctypes.c_void_p()
    assert library.cublasCreate_v2(ctypes.byref(handle)) == 0
    assert library.cublasSetPointerMode_v2(handle, int(device_scalars)) == 0
    called = 0
    for prototype in headers.read_api("cc", folders).prototypes:
        name = prototype.name
        if prototype.header != "cublas_api" or not ROUTINES.fullmatch(name) or not hasattr(library, name):
            continue
        if device_scalars and "Grouped" in name:
            continue  # cuBLAS takes those scalars from the host only
        for flip in (False, True):
            arguments = [argument(name, each, flip, device_scalars) for each in prototype.parameters[1:]]
            called += getattr(library, name)(handle, *arguments) == 0
            cupy.cuda.Device().synchronize()
            keep.clear()
    print(called)


if __name__ == "__main__":
    main()
