"""Calls the probe from many kinds of frame: python frame_cases.py PROBE CDLL|PyDLL CASE.

Each call prints two lines: what the probe saw, then what `traceback` sees. It must run on Python 3.8.
"""

import contextlib
import ctypes
import json
import sys
import threading
import traceback
import types

probe = getattr(ctypes, sys.argv[2])(sys.argv[1])
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def expect(stack):
    print(json.dumps([[frame.filename, frame.lineno or 0, frame.name] for frame in stack[::-1]]), flush=True)


def look(*_):
    return probe.print_frames(), expect(traceback.extract_stack())


def run(source, file="generated.py"):
    exec(compile(source, file, "exec"), {"look": look})


@case
def generators():
    def inner():
        yield look()
        try:
            yield
        finally:
            look()

    def outer():
        yield from inner()

    list(outer())
    abandoned = outer()
    next(abandoned), next(abandoned)
    abandoned.close()


@case
def coroutines():
    @types.coroutine
    def pause():
        yield

    async def inner():
        await pause()
        look()

    async def outer():
        await inner()

    list(outer().__await__())


@case
def comprehensions():
    return [{key: {look() for _ in range(2)} for key in "a"} for _ in (look() for _ in range(2))]


@case
def lambdas():
    return sorted([1, 2], key=lambda item: (lambda: (item, look()))())


@case
def methods():
    class Layer:
        look()

        def __init__(self):
            look()

        def __call__(self):
            return self.weight

        def __getitem__(self, _):
            return look()

        @property
        def weight(self):
            return look()

    # Often enough for the interpreter to specialise the calls, which adds hidden frames.
    for _ in range(20):
        Layer()()
        Layer()[0]


@case
def handlers():
    @contextlib.contextmanager
    def scope():
        try:
            yield look()
        except KeyError:
            look()

    with scope():
        raise KeyError


@case
def traced():
    def tracer(*_):
        return tracer

    sys.settrace(tracer)
    generators()
    sys.settrace(None)


@case
def threads():
    done = threading.Event()

    def churn():
        while not done.is_set():
            run("def f(n): return n and f(n - 1)\nf(50)")

    sys.setswitchinterval(1e-4)
    rival = threading.Thread(target=churn)
    rival.start()
    for _ in range(5):
        thread = threading.Thread(target=lambdas)
        thread.start()
        thread.join()
    done.set()
    rival.join()


@case
def multi_line_calls():
    look(
        look(),
        [
            1,
            look(),
        ],
    )
    run("look(\n" + "\n" * 300 + "look(),\n" + "\n" * 5000 + "look())")
    run("(str(1)\n  .strip()\n  .join(map(str, map(\n    look,\n    'a'))))")


@case
def long_files():
    run("look()\n" + ("x = len('a')\n" * 4000 + "look()\n") * 3 + "\n" * 70000 + "look()")
    run("x = 0\ny = [" + "x + 1, " * 2000 + "look()]\nlook()")
    run("for _ in 'ab':\n" + "    x = 1\n" * 400 + "    look()")


@case
def deep_recursion():
    def descend(depth):
        return descend(depth - 1) if depth else look()

    def through_native_code(depth):
        return list(map(through_native_code, [depth - 1])) if depth else look()

    for depth in (43, 44, 45, 46, 800):
        descend(depth)
    through_native_code(100)


@case
def names():
    for name in ("größe", "свёртка", "畳み込み", "\U00020000x"):
        run(f"def {name}(): look()\n{name}()", f"{name}/model.py")
    run("look()", "\x7f\x80\u07ff\u0800\uffff\U00010000\U0010ffff.py")
    run("look()", "undecodable\udcff.py")
    run("look()", "folder/" * 500 + "long.py")
    run("look()", "")

    class Text(str):
        pass

    code = compile("look()", "", "exec")
    exec(code.replace(co_filename=Text("plain.py"), co_name=Text("größe")))


if __name__ == "__main__":
    CASES[sys.argv[3]]()
