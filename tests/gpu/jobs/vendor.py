"""cuDNN and cuBLASLt through ctypes, with memory from PyTorch and constants from the headers."""

import ctypes
import importlib.util
import pathlib
import re

import torch

WHEELS = pathlib.Path(importlib.util.find_spec("nvidia").submodule_search_locations[0])


def constants(*headers):
    text = "".join(next(WHEELS.glob(f"*/include/{header}")).read_text() for header in headers)
    text = re.sub(r"/\*.*?\*/|//[^\n]*|CUDNN_DEPRECATED_ENUM", "", text, flags=re.S)
    found = {}
    for body in re.findall(r"typedef enum[^{;]*{(.*?)}", text, flags=re.S):
        value = -1
        for name, given in re.findall(r"(\w+)\s*(?:=([^,]+))?", body):
            terms = [term.strip(" ()\n") for term in given.split("|")] if given else []
            if not all(term in found or term.isdigit() for term in terms):
                break
            value = 0 if terms else value + 1
            for term in terms:
                value |= found[term] if term in found else int(term)
            found[name] = value
    return found


def check(status):
    assert status == 0, status


def make(create, *arguments):
    made = ctypes.c_void_p()
    check(create(ctypes.byref(made), *arguments))
    return made


def address(tensor):
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


def random(*shape, dtype=torch.float16):
    if not dtype.is_floating_point and not dtype.is_complex:
        return torch.randint(-3, 4, shape, device="cuda", dtype=dtype)
    return torch.randn(*shape, device="cuda", dtype=dtype if dtype.is_complex else None).to(dtype)


torch.manual_seed(0)
WORKSPACE = torch.zeros(1 << 26, device="cuda", dtype=torch.uint8)
