"""Runs a suite's Python for `fairlead eval`: a job on each line of input, and an answer on each line of output."""

import contextlib
import functools
import importlib.util
import io
import json
import os
import runpy
import signal
import sys
import time


@functools.lru_cache(maxsize=None)
def load_file(path):
    name = os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


@functools.lru_cache(maxsize=None)
def event_loop():
    """One for all calls, since a client that a module keeps is tied to the loop that it first ran in."""
    import asyncio

    return asyncio.new_event_loop()


def printed_by(path, *arguments):
    sys.argv = [path, *map(json.dumps, arguments)]
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    return printed.getvalue().rstrip("\n")


def function_of(job):
    path, name = job["path"], job["name"]
    if path is None:
        scope = {"__name__": "script"}
        exec(job["code"], scope)
        return scope[name]
    if os.path.dirname(path) not in sys.path:
        sys.path.insert(0, os.path.dirname(path))
    if name is None:
        return functools.partial(printed_by, path)
    return functools.reduce(getattr, name.split("."), load_file(path))


def plain(value):
    """What stands in JSON for a Pydantic model, a NumPy number, a set or a data class."""
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, (set, frozenset)):
        return list(value)
    return vars(value) if hasattr(value, "__dict__") else str(value)


def describe(error):
    return f"{type(error).__name__}: {error}"


def answer(job):
    try:
        function = function_of(job)
    except BaseException as error:
        return json.dumps({"unusable": f"cannot load {os.path.basename(job['path'] or 'the script')}: {describe(error)}"})
    try:
        began = time.perf_counter()
        value = function(*job["arguments"])
        if hasattr(value, "__await__"):
            value = event_loop().run_until_complete(value)
        elapsed_ms = round((time.perf_counter() - began) * 1000)
        return json.dumps({"value": value, "ms": elapsed_ms}, default=plain, allow_nan=False)
    except BaseException as error:
        return json.dumps({"thrown": describe(error)})


def serve():
    # The pipes are kept for jobs. What the suite's code prints goes to standard error, and it reads nothing.
    jobs = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Ctrl-C reaches this process too, and `afterAll` is still to be called.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in jobs:
        print(answer(json.loads(line)), file=answers, flush=True)


serve()
