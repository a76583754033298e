"""Spreading pure units of work over other processes: this machine's cores, or a Ray cluster.

A unit is a function of a shared context and one piece. It writes nothing, so it can safely be run twice.
"""

import os
import socket
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, as_completed, wait
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol
from urllib.parse import urlsplit

import cloudpickle
import loky

from reward_lens.calibration.identity.fingerprint import is_library
from reward_lens.records.errors import HardwareError, InputError, RewardLensError
from reward_lens.records.source import package_digest

# From the context's arguments to what does each piece. A worker sets this up once.
SetUp = Callable[..., Callable[[Any], Any]]

_RETRIES = 3
_IDLE_SECONDS = 120


class Executor(Protocol):
    """`device` is the kind that its workers use."""

    device: str

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        """Each piece's result, exactly once, in the order in which they finish."""


class Cores:
    device = "cpu"

    def __init__(self, count: int) -> None:
        # The timeout ends workers whose driver was killed.
        self._pool = loky.ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env={"OMP_NUM_THREADS": "1"})

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        packed, running = _pack(set_up, context), set()

        try:
            for piece in pieces:
                running.add(self._pool.submit(_work, package_digest(), packed, piece))
                # Pieces may be slow to come, as when a GPU is training them.
                done, running = wait(running, timeout=0)
                yield from (_unwrapped(future.result()) for future in done)
            yield from (_unwrapped(future.result()) for future in as_completed(running))
        except BrokenExecutor:
            raise HardwareError(
                "a worker process died, most likely for lack of memory: rerun to resume, with OMP_NUM_THREADS lower"
            ) from None


class Cluster:
    """Ray schedules the units, and runs again any whose worker dies."""

    def __init__(self, ray: Any, device: str | None) -> None:
        self._ray, resources = ray, ray.cluster_resources()
        if device not in (None, "cpu", "cuda"):
            raise InputError(f"device is {device!r}, but with Ray it can only be cpu or cuda")
        if device == "cuda" and not resources.get("GPU"):
            raise HardwareError("cuda was asked for, and the Ray cluster has no GPU")
        self.device = device or ("cuda" if resources.get("GPU") else "cpu")

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def on_each_node(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        unit, nodes = (
            self._ray.remote(num_cpus=0)(function),
            (n["NodeID"] for n in self._ray.nodes() if n["Alive"]),
        )
        placed = (
            unit.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True))
            for node in nodes
        )
        return self._ray.get([one.remote(*arguments) for one in placed])

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        ray, gpus = self._ray, int(self.device == "cuda")
        # Ray would otherwise start a new process for each unit on a GPU.
        unit = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_work)
        packed, running = ray.put(_pack(set_up, context)), list[Any]()

        def finished() -> Any:
            (done,), running[:] = ray.wait(running)
            try:
                return _unwrapped(ray.get(done))
            except ray.exceptions.RayError as error:
                raise RewardLensError(
                    f"a unit of work failed on the cluster: {str(error).strip().splitlines()[-1]}"
                ) from error

        try:
            for piece in pieces:
                running.append(unit.remote(package_digest(), packed, piece))
                while len(running) > 2 * ray.cluster_resources().get("GPU" if gpus else "CPU", 1):
                    yield finished()
            while running:
                yield finished()
        finally:
            for left in running:
                ray.cancel(left)


@contextmanager
def cluster(address: str | None, device: str | None) -> Iterator[Cluster | None]:
    """A connection that the caller has already made is used, and left open."""
    if address is None:
        yield None
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: install reward-lens-foundry with its ray extra") from None
    if ours := not ray.is_initialized():
        try:
            # Ray itself would keep trying for many minutes.
            if (url := urlsplit(address if "://" in address else f"//{address}")).port:
                socket.create_connection((url.hostname, url.port), timeout=10).close()
            ray.init(address, logging_level="error")
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"no Ray cluster answers at {address}: {error}") from None
    try:
        yield Cluster(ray, device)
    finally:
        if ours:
            ray.shutdown()


def is_installed(module: str) -> bool:
    """Whether another process can be expected to import it."""
    if module.partition(".")[0] == "reward_lens":
        return True
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "").resolve()
    return module != "__main__" and is_library(path)


def _pack(set_up: SetUp, context: tuple[Any, ...]) -> bytes:
    """The user's own modules travel by value, since a worker may not share this disk."""
    own = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name != "__main__"
        if str(vars(module).get("__file__")).endswith(".py") and not is_installed(name)
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((set_up, context))
    except Exception as error:
        raise InputError(f"this work cannot be sent to another process: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=1)
def _worker(packed: bytes) -> Callable[[Any], Any]:
    set_up, context = cloudpickle.loads(packed)
    return set_up(*context)


def _work(driver: str, packed: bytes, piece: Any) -> Any:
    """One of our own errors is returned, so that it reaches the user as it is."""
    if driver != package_digest():
        return InputError("a worker has another version of reward-lens: install the same one on every node")
    try:
        with redirect_stdout(sys.stderr):
            return _worker(packed)(piece)
    except RewardLensError as error:
        return error


def _unwrapped(outcome: Any) -> Any:
    if isinstance(outcome, RewardLensError):
        raise outcome
    return outcome
