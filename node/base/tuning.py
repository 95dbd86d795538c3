"""Sets up the interpreter for a quick start and a small daemon. None of it changes what a node does."""

import contextlib
import gc
import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import NoReturn

# The event loop, libp2p and the commit thread hand work to each other. Python's 5 ms would be paid each time.
_THREAD_SWITCH_S = 0.001
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 2**20
# The packages whose `__init__` imports all that is in them. Each comes after its parent.
_LIBP2P_FRONTS = (
    "libp2p",
    "libp2p.identity",
    "libp2p.identity.identify",
    "libp2p.network",
    "libp2p.relay",
    "libp2p.relay.circuit_v2",
    "libp2p.security",
    "libp2p.transport",
)
# Classes that its other modules import by name, and that a node has no use for.
_LIBP2P_UNUSED = {
    "libp2p.crypto.rsa": ("RSAPrivateKey", "RSAPublicKey"),
    "libp2p.crypto.secp256k1": ("Secp256k1PrivateKey", "Secp256k1PublicKey"),
    "libp2p.tools.anyio_service": ("Service",),
    "libp2p.tools.anyio_service.api": ("ServiceAPI",),
    "libp2p.transport.quic.stream": ("QUICStream",),
}


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """What imports make lasts as long as the process, so the collector need never look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def before_imports() -> None:
    sys.setswitchinterval(_THREAD_SWITCH_S)
    for_any_process()
    _leave_out_unused_libp2p()
    _import_aiohttp_without_certificates()


def for_any_process() -> None:
    """The part of the set-up that a worker needs too."""
    _keep_little_freed_memory()
    build_models_on_use()


def build_models_on_use() -> None:
    """Building every validator would take a quarter of the start, and a process uses few of them."""
    import pydantic

    pydantic.BaseModel.model_config["defer_build"] = True


def _leave_out_unused_libp2p() -> None:
    """The node uses single modules of it. The rest, with QUIC, WebSockets, TLS and DNS, would take 35 MB."""
    if "libp2p" in sys.modules:
        return
    for name in _LIBP2P_FRONTS:
        if spec := importlib.util.find_spec(name):
            sys.modules[name] = importlib.util.module_from_spec(spec)
    for name, classes in _LIBP2P_UNUSED.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update({one: type(one, (_LeftOut,), {}) for one in classes})


class _LeftOut:
    @classmethod
    def from_bytes(cls, _: bytes) -> NoReturn:
        raise ValueError("a node's key is Ed25519")


def _import_aiohttp_without_certificates() -> None:
    """Its client would load the system's, at 2 MB. It then trusts no host unless it is given a context."""
    import ssl

    load = ssl.SSLContext.load_default_certs
    ssl.SSLContext.load_default_certs = lambda *_: None  # type: ignore[method-assign]
    try:
        import aiohttp  # noqa: F401
    finally:
        ssl.SSLContext.load_default_certs = load  # type: ignore[method-assign]


def give_back_freed_memory() -> None:
    """glibc does so by itself only at the end of its heap."""
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def _keep_little_freed_memory() -> None:
    """Left alone, glibc keeps any freed chunk up to the size of the largest yet freed, in its thread's arena.

    Each commit of the search index starts new threads, so every arena would come to hold a writer's buffers:
    130 MB on two cores.
    """
    if sys.platform == "linux":
        import ctypes

        # musl has no mallopt, and no need of it.
        with contextlib.suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 1)
            mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
            # The stock 128 KiB would cost many system calls.
            mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)
