import contextlib
import ctypes
import os
import platform
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("EXACTANN_SECONDS_BEFORE_COMPILING", "0")  # small inputs drive the compiled path too
signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background starts with Ctrl-C ignored

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _interpret_if_marked(request):
    if request.node.get_closest_marker("interpreted"):
        from tests.support.interpreted import interpreted

        with interpreted():
            yield
    else:
        yield


@pytest.fixture(params=[pytest.param("interpreted", marks=pytest.mark.interpreted), "compiled"])
def kernels(request):
    """Run the test twice: with the kernels' source as plain Python, and with their machine code."""
    return request.param


@pytest.fixture(params=["compiled", "by default"])
def small_jobs(request):
    """Run the test twice: compiled, and in the rationals that a user's small job gets, to spare it the compiler."""
    from tests.support.effort import in_rationals

    with in_rationals() if request.param == "by default" else contextlib.nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def in_mode():
    """Call a function with extra bits set in the SSE control register: 0x8040 flushes subnormals to zero."""
    if platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc":
        pytest.skip("sets the floating-point mode through glibc on x86-64")
    libm = ctypes.CDLL("libm.so.6")

    def call(function, bits=0x8040):
        saved, changed = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
        libm.fegetenv(saved)
        changed[:] = saved
        changed[7] |= bits
        libm.fesetenv(changed)
        try:
            return function()
        finally:
            libm.fesetenv(saved)

    return call
