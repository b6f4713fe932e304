"""Small wheels of the fake cuDNN, and the variables that make pip take them and no others."""

import os
import struct
import sys
import zipfile

from scenarios.round_trip.fake_job import FAKES

MINORS = (10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24, 25, 26)
SMALL = "x_dims=1,2,4,4 w_dims=2,2,3,3 y_dims=1,2,4,4"
FUNCTION = "cudnnConvolutionForward"  # that CLASSIC calls
CLASSIC, GRAPH = f"conv_forward {SMALL}", f"graph fused=0 {SMALL}"


def write_wheel(folder, minor):
    name = f"nvidia_cudnn_cu13-9.{minor}.0.7"
    graph = (FAKES / "libcudnn_graph.so.9").read_bytes()
    own, wanted = (struct.pack("<I", 9 << 16 | each << 8) for each in (19, minor))
    with zipfile.ZipFile(folder / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.write(FAKES / "libcudnn.so.9", "nvidia/cudnn/lib/libcudnn.so.9")
        wheel.writestr("nvidia/cudnn/lib/libcudnn_graph.so.9", graph.replace(own, wanted))
        metadata = f"Metadata-Version: 2.1\nName: nvidia-cudnn-cu13\nVersion: 9.{minor}.0.7\n"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata + "Requires-Dist: nvidia-cublas\n")
        wheel.writestr(
            f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{name}.dist-info/RECORD", "")


def with_wheels(wheels, cache, **variables):
    return {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels),
        "CUTAPE_CACHE": str(cache),
        "LD_LIBRARY_PATH": str(FAKES),
        **variables,
    }
