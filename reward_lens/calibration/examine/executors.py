"""Spreading units of work over other processes: this machine's cores, or a Ray cluster."""

import os
import re
import socket
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, as_completed, wait
from contextlib import contextmanager
from typing import Any, Protocol
from urllib.parse import urlsplit

from reward_lens.calibration.examine.units import SetUp, pack, result_of, run_last_unit, run_unit
from reward_lens.records.errors import HardwareError, InputError, RewardLensError
from reward_lens.records.secrets import redacted
from reward_lens.records.source import package_digest
from reward_lens.report.progress import errors
from reward_lens.rewards.served.secrets import host_of

_RETRIES = 3
_IDLE_SECONDS = 120
# A cloud may take this long to start a machine with a GPU, and to pull its image.
_NODE_SECONDS = 20 * 60
# Ray takes this for the name of another variable, and puts that one's value in its place.
_EXPANDED = re.compile(r"\$[\w{]")
# It has no room for a password.
_PLAIN_ADDRESS = re.compile(r"(?:\w+://)?(?:[\w.-]*|\[[0-9a-fA-F:]+\])(?::\d+)?/?")


class Executor(Protocol):
    """Something that runs units of work elsewhere. `device` is the kind that its workers use."""

    device: str

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        """Yield `set_up(*context)(piece)` for each piece, exactly once, in the order in which they finish."""


class Cores:
    """An executor with one process on each of some cores of this machine."""

    device = "cpu"

    def __init__(self, count: int) -> None:
        # The timeout ends workers whose driver was killed.
        # An audit of one reward has no use for this, and should not wait for it.
        import loky

        self._pool = loky.ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env={"OMP_NUM_THREADS": "1"})

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        packed = pack(set_up, context)
        running = set()
        try:
            for piece in pieces:
                running.add(self._pool.submit(run_unit, package_digest(), packed, piece))
                # Pieces may be slow to come, as when a GPU is training them, so results do not wait for the last.
                done, running = wait(running, timeout=0)
                for future in done:
                    yield result_of(future.result())
            for future in as_completed(running):
                yield result_of(future.result())
        except BrokenExecutor:
            raise HardwareError(
                "a worker process died, most likely for lack of memory: rerun to resume, with OMP_NUM_THREADS lower"
            ) from None


class Cluster:
    """An executor on a Ray cluster. Ray schedules the units, and runs again any whose worker dies."""

    def __init__(self, ray: Any, device: str | None) -> None:
        self._ray = ray
        self._variables: dict[str, str] = {}
        if device not in (None, "cpu", "cuda"):
            raise InputError(f"device is {device!r}, but with Ray it can only be cpu or cuda")
        self._wait_for("GPU" if device == "cuda" else "CPU")
        has_gpu = bool(ray.cluster_resources().get("GPU"))
        self.device = device or ("cuda" if has_gpu else "cpu")

    def _wait_for(self, resource: str) -> None:
        """Wait until some node has a CPU or a GPU. An autoscaler starts one only once a task asks for it."""
        if self._ray.cluster_resources().get(resource):
            return
        minutes = _NODE_SECONDS // 60
        errors.print(f"The Ray cluster has no {resource} yet: waiting up to {minutes} minutes for a node")
        gpus = 1 if resource == "GPU" else 0
        request = self._ray.remote(num_cpus=1, num_gpus=gpus)(_nothing).remote()
        try:
            done, _ = self._ray.wait([request], timeout=_NODE_SECONDS)
        finally:
            self._ray.cancel(request)
        if not done:
            raise HardwareError(
                f"the Ray cluster has no {resource}, and started no node with one in {minutes} minutes"
            )

    def pass_on(self, names: Iterable[str]) -> None:
        """Give the workers those of these environment variables that are set here, which is how a key reaches them."""
        for name in names:
            value = os.environ.get(name)
            if not value:
                continue
            if _EXPANDED.search(value):
                raise InputError(
                    f"{name} holds a `$`, which Ray would change on its way to a worker: "
                    "set the variable on the nodes, and not here"
                )
            self._variables[name] = value

    def put(self, value: Any) -> Any:
        """Put a value in the cluster's object store, and return a reference to it."""
        return self._ray.put(value)

    def on_each_node(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Call a function once on each live node, and return the results."""
        live = [node for node in self._ray.nodes() if node["Alive"]]
        return self._ray.get([start_on_node(node["NodeID"], function, *arguments) for node in live])

    @property
    def head(self) -> str:
        """The id of the head node, which is the one that an autoscaler never takes away."""
        live = [node for node in self._ray.nodes() if node["Alive"]]
        heads = [node for node in live if "node:__internal_head__" in node["Resources"]]
        return (heads or live)[0]["NodeID"]

    def map(
        self, set_up: SetUp, context: tuple[Any, ...], pieces: Iterable[Any]
    ) -> Generator[Any, None, None]:
        unit = self._remote_unit()
        packed = self._ray.put(pack(set_up, context))
        running: list[Any] = []
        try:
            for piece in pieces:
                running.append(unit.remote(package_digest(), packed, piece))
                while len(running) > self._most_running():
                    yield self._take_first_result(running)
            while running:
                yield self._take_first_result(running)
        finally:
            for unfinished in running:
                self._ray.cancel(unfinished)

    def _remote_unit(self) -> Any:
        """Return the Ray function that does one unit."""
        options: dict[str, Any] = {"num_cpus": 1, "max_retries": _RETRIES}
        if self._variables:
            options["runtime_env"] = {"env_vars": dict(self._variables)}
        if self.device != "cuda":
            return self._ray.remote(**options)(run_unit)
        # Ray gives a GPU to the next task as soon as a unit ends. Only the end of its process frees all the memory.
        return self._ray.remote(num_gpus=1, max_calls=1, **options)(run_last_unit)

    def _most_running(self) -> float:
        """Return how many units keep every worker busy. It is read each time, since a cluster may grow."""
        resource = "GPU" if self.device == "cuda" else "CPU"
        return 2 * self._ray.cluster_resources().get(resource, 1)

    def _take_first_result(self, running: list[Any]) -> Any:
        """Wait for a unit to finish, take it out of `running`, and return its result."""
        [done], _ = self._ray.wait(running)
        running.remove(done)
        try:
            return result_of(self._ray.get(done))
        except self._ray.exceptions.RayError as error:
            # Ray's error may quote a key, so it is not chained.
            last_line = redacted(str(error).strip().splitlines()[-1], self._variables.values())
            raise RewardLensError(f"a unit of work failed on the cluster: {last_line}") from None


def start_on_node(node: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Start a call on one node of the cluster that this process is in, and return a reference to its result."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    strategy = NodeAffinitySchedulingStrategy(node, soft=True)
    return ray.remote(num_cpus=0, scheduling_strategy=strategy)(function).remote(*arguments)


def _nothing() -> None:
    """Do nothing. As a task, it shows that a node with the resources it asked for is up."""


@contextmanager
def cluster(address: str | None, device: str | None) -> Iterator[Cluster | None]:
    """Connect to the Ray cluster at an address, or give None if there is no address.

    A connection that the caller has already made is used, and left open.
    """
    if address is None:
        yield None
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: install reward-lens-foundry with its ray extra") from None
    already_connected = ray.is_initialized()
    if not already_connected:
        _connect(ray, address)
    try:
        yield Cluster(ray, device)
    finally:
        if not already_connected:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    """Connect to a cluster, and fail soon if nothing listens there. Ray itself would keep trying for many minutes."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.port:
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, logging_level="error")
    except (OSError, ValueError, RuntimeError) as error:
        if _PLAIN_ADDRESS.fullmatch(address):
            raise InputError(f"no Ray cluster answers at {address}: {error}") from None
        # The rest may be a password, of which the error's own words may quote any part.
        raise InputError(f"no Ray cluster answers at {host_of(address)}: {type(error).__name__}") from None
