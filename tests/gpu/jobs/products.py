"""cuBLASLt with every epilogue, kind of scale, order and pointer mode. Prints the cases that it declines."""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int8, c_int64, c_size_t

import torch
from vendor import WORKSPACE, address, check, constants, make, random

LT = ctypes.CDLL(f"libcublasLt.so.{torch.version.cuda.split('.')[0]}")
NAMES = constants("cublas_api.h", "cublasLt.h")
HANDLE = make(LT.cublasLtCreate)
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.int8: 3, torch.complex64: 4}
TYPES |= {torch.int32: 10, torch.bfloat16: 14, E4M3: 28, E5M2: 29}
M, N, K = map(int, sys.argv[1:] or (256, 128, 384))


def assign(setter, descriptor, prefix, settings):
    for name, given in settings.items():
        value = c_int(NAMES["CUBLASLT_" + given]) if isinstance(given, str) else given
        value = address(value) if isinstance(value, torch.Tensor) else value
        check(setter(descriptor, NAMES[prefix + name], byref(value), c_size_t(ctypes.sizeof(value))))


def matrix(rows, columns, dtype, order="COL", batch=1, leading=None):
    leading = leading or (columns if order == "ROW" else rows) + 16
    size = leading * max(rows, columns)
    layout = make(LT.cublasLtMatrixLayoutCreate, TYPES[dtype], *map(c_int64, (rows, columns, leading)))
    settings = {"ORDER": "ORDER_" + order, "BATCH_COUNT": c_int(batch), "STRIDED_BATCH_OFFSET": c_int64(size)}
    assign(LT.cublasLtMatrixLayoutSetAttribute, layout, "CUBLASLT_MATRIX_LAYOUT_", settings)
    # Equal matrices are stored once, which keeps a small run's trace small.
    torch.manual_seed(rows + 1000 * columns)
    return random(batch * size, dtype=dtype), layout


def matmul(
    types, compute="32F", scale=torch.float32, alpha=None, beta=None, order="COL", batch=1, **settings
):
    operation = make(LT.cublasLtMatmulDescCreate, NAMES["CUBLAS_COMPUTE_" + compute], TYPES[scale])
    assign(LT.cublasLtMatmulDescSetAttribute, operation, "CUBLASLT_MATMUL_DESC_", settings)
    shapes = [
        (K, M) if "TRANSA" in settings else (M, K),
        (N, K) if "TRANSB" in settings else (K, N),
        (M, N),
        (M, N),
    ]
    a, b, c, d = (matrix(*shape, dtype, order, batch) for shape, dtype in zip(shapes, types))
    alpha, beta = (
        torch.tensor(one, dtype=scale) if not torch.is_tensor(one) else one
        for one in (alpha if alpha is not None else 1, beta if beta is not None else 0)
    )
    operands = [part for tensor, layout in (a, b, c, d) for part in (address(tensor), layout)]
    status = LT.cublasLtMatmul(
        HANDLE,
        operation,
        address(alpha),
        *operands[:4],
        address(beta),
        *operands[4:],
        None,
        address(WORKSPACE),
        c_size_t(len(WORKSPACE)),
        None,
    )
    torch.cuda.synchronize()
    if status != 0:
        print("declined:", types, compute, order, list(settings), settings.get("EPILOGUE"))


def epilogues():
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        for name in [
            name.removeprefix("CUBLASLT_") for name in NAMES if name.startswith("CUBLASLT_EPILOGUE_")
        ]:
            settings = (
                {"EPILOGUE": name, "TRANSB": c_int(1)} if name.endswith("BGRADB") else {"EPILOGUE": name}
            )
            if "BIAS" in name or "BGRAD" in name:
                settings["BIAS_POINTER"] = random(M, dtype=dtype)
            if NAMES["CUBLASLT_" + name] & 128:
                settings |= {
                    "EPILOGUE_AUX_POINTER": random(256 * N, dtype=dtype),
                    "EPILOGUE_AUX_LD": c_int64(256),
                }
            matmul([dtype] * 4, alpha=0.125, beta=0.5, **settings)


def scale(*shape):
    return torch.rand(*shape, device="cuda") + 0.5


def eight_bits():
    first = {"TRANSA": c_int(1)}
    scales = first | {"A_SCALE_POINTER": scale(1), "B_SCALE_POINTER": scale(1)}
    half, bias = torch.bfloat16, {"BIAS_POINTER": random(M, dtype=torch.bfloat16)}
    matmul([E4M3, E5M2, half, half], beta=1, EPILOGUE="EPILOGUE_RELU_BIAS", **bias, **scales)
    matmul([E4M3, E4M3, torch.float32, torch.float32], FAST_ACCUM=c_int8(1), **scales)
    narrow = scales | {"D_SCALE_POINTER": scale(1) * 8, "AMAX_D_POINTER": scale(1) * 0}
    matmul([E4M3, E4M3, half, E4M3], beta=1, **narrow)
    auxiliary = {
        "EPILOGUE_AUX_POINTER": random(M * N),
        "EPILOGUE_AUX_LD": c_int64(M),
        "EPILOGUE_AUX_DATA_TYPE": c_int(TYPES[E4M3]),
    }
    auxiliary |= {"EPILOGUE_AUX_SCALE_POINTER": scale(1), "EPILOGUE_AUX_AMAX_POINTER": scale(1) * 0}
    matmul([E4M3, E4M3, torch.float16, E4M3], EPILOGUE="EPILOGUE_GELU_AUX", **auxiliary, **narrow)
    for a_mode, b_mode in [
        ("OUTER_VEC", "OUTER_VEC"),
        ("VEC128", "VEC128"),
        ("VEC128", "BLK128x128"),
        ("BLK128x128", "VEC128"),
    ]:
        modes = {
            "A_SCALE_MODE": f"MATMUL_MATRIX_SCALE_{a_mode}_32F",
            "B_SCALE_MODE": f"MATMUL_MATRIX_SCALE_{b_mode}_32F",
        }
        matmul(
            [E4M3, E4M3, half, half],
            A_SCALE_POINTER=scale(4096),
            B_SCALE_POINTER=scale(4096),
            **modes,
            **first,
        )
    matmul([torch.int8, torch.int8, torch.int32, torch.int32], "32I", torch.int32, beta=1, **first)
    matmul([torch.int8] * 4, "32I", alpha=0.75, **first)


def arrangements():
    single = [torch.float32] * 4
    for compute in ("32F_PEDANTIC", "32F_FAST_TF32", "32F_FAST_16F", "32F_FAST_16BF"):
        matmul(single, compute, alpha=0.3, beta=-1.7, order="ROW", batch=2, TRANSB=c_int(1))
    matmul([torch.float16] * 4, "16F", torch.float16)
    matmul([torch.float64] * 4, "64F", torch.float64, beta=2)
    matmul([torch.complex64] * 4, scale=torch.complex64, alpha=1 + 2j, beta=-1j, TRANSA=c_int(2))
    matmul(single, alpha=scale(1), beta=scale(1), POINTER_MODE="POINTER_MODE_DEVICE")
    for mode in ("DEVICE_VECTOR", "ALPHA_DEVICE_VECTOR_BETA_ZERO", "ALPHA_DEVICE_VECTOR_BETA_HOST"):
        factors = {"alpha": scale(M), "beta": scale(M) if mode == "DEVICE_VECTOR" else 0.5}
        matmul([torch.int8] * 4, "32I", POINTER_MODE="POINTER_MODE_" + mode, TRANSA=c_int(1), **factors)


def transforms():
    operation = make(LT.cublasLtMatrixTransformDescCreate, TYPES[torch.float32])
    for order in ("ROW", "COL32", "COL4_4R2_8C", "COL32_2R_4R4"):
        source, target = matrix(64, 96, torch.int8), matrix(64, 96, torch.int8, order, leading=64 * 32)
        check(
            LT.cublasLtMatrixTransform(
                HANDLE,
                operation,
                byref(c_float(2)),
                address(source[0]),
                source[1],
                byref(c_float(0)),
                None,
                None,
                address(target[0]),
                target[1],
                None,
            )
        )
        torch.cuda.synchronize()


if __name__ == "__main__":
    for part in (epilogues, eight_bits, arrangements, transforms):
        part()
