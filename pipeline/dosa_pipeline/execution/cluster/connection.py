"""Starting a private Ray or joining a cluster, and seeing that it can do the work.

Ray is imported late, so that a sweep with nothing to do is spared the time.
"""

import logging
import os
import secrets
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from dosa._utils.errors import InputError
from dosa_pipeline.config import RaySettings
from dosa_pipeline.execution.cluster import janitor
from dosa_pipeline.execution.companion import stop_on_sigterm
from dosa_pipeline.execution.machine import describe_machine
from dosa_pipeline.planning.keys import PACKAGES, location
from dosa_pipeline.planning.plan import Plan

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_OBJECT_STORE_BYTES = 2**28  # beyond the data; Ray would otherwise claim a third of all memory
_LONGEST_TMPDIR = 34  # Ray adds 69 bytes for a socket, whose whole path may have 103


def cluster_address(settings: RaySettings) -> str | None:
    address = os.environ.get("RAY_ADDRESS") or settings.address
    return None if address == "local" else address


@contextmanager
def connect(settings: RaySettings, root: Path, plan: Plan) -> Iterator[Path]:
    """Ray, whose workers have the plan's code and files. Yields a scratch folder."""
    variables = {f"{name}_NUM_THREADS": str(settings.cpus_per_trial) for name in _THREAD_VARIABLES}
    variables["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
    # Copies, so that an edit in mid-sweep cannot reach fits keyed by the old content.
    shipped = {Path(place.name): place for place in plan.user_modules}
    shipped |= {path: root / path for path in plan.user_files}
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory("", "dosa-", ignore_cleanup_errors=True))
        stack.enter_context(janitor.watching(scratch))
        stack.callback(_shut_down)
        folder = Path(scratch, "code")
        if address := cluster_address(settings):
            shipped |= {Path(place.name): place for place in filter(None, map(location, PACKAGES))}
            _join(address, {"working_dir": _gather(shipped, folder), "env_vars": variables})
            _report_odd_nodes()
        else:
            os.environ.update(variables)  # its workers inherit these, and our packages
            data_bytes = sum(path.stat().st_size for path in (root / "data" / "splits").iterdir())
            _start_private(
                {"working_dir": _gather(shipped, folder)} if shipped else None, data_bytes
            )
        stop_on_sigterm()  # Ray's own handler prints a stack dump
        yield Path(scratch)


def _shut_down() -> None:
    if "ray" in sys.modules:
        sys.modules["ray"].shutdown()


def _gather(shipped: dict[Path, Path], folder: Path) -> str:
    hidden = shutil.ignore_patterns("__pycache__", ".*")
    for name, place in shipped.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if place.is_dir():
            shutil.copytree(place, folder / name, ignore=hidden, dirs_exist_ok=True)
        else:
            shutil.copyfile(place, folder / name)
    return str(folder)


def _start_private(runtime_env: dict[str, Any] | None, data_bytes: int) -> None:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # listen on loopback alone
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # so none is left in ~/.ray
    # Tune's trials cannot use the workers that Ray would start ahead.
    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
    if len(os.fsencode(os.getenv("RAY_TMPDIR") or os.getenv("TMPDIR", ""))) > _LONGEST_TMPDIR:
        os.environ["RAY_TMPDIR"] = "/tmp"
    import ray

    from dosa_pipeline.execution.cluster import lean

    lean.trim()
    try:
        ray.init(
            "local",
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES + data_bytes,
            runtime_env=runtime_env,
            **_QUIET,
        )
    except Exception as error:  # its time-out is a bare Exception
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Ray did not start: {reason}. If the machine is busy, run it again later. "
            "With 'ray: {in_process: true}' in params.yaml the fits run without Ray."
        ) from None


def _join(address: str, runtime_env: dict[str, Any]) -> None:
    remedy = "Give HOST:PORT of the head or 'auto', and run this on a node of the cluster."
    if "://" in address:
        raise InputError(f"The Ray address {address!r} is for a remote client. {remedy}")
    import ray

    # `ray job submit` has a working_dir of its own. Ours holds just what the fits' keys hash.
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            place = urlsplit(f"//{address}")
            socket.create_connection((place.hostname, place.port or 0), timeout=10).close()
        ray.init(address, runtime_env=runtime_env, **_QUIET)
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"The Ray cluster at {address} wants its token. Copy the head's ~/.ray/auth_token "
            "here, or set RAY_AUTH_TOKEN, and set RAY_AUTH_MODE=token."
        ) from None
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}. {remedy}") from None


def can_hold(resources: dict[str, float]) -> bool:
    """Whether some live node is large enough for a trial."""
    import ray

    return any(
        all(node["Resources"].get(name, 0) >= amount for name, amount in resources.items())
        for node in ray.nodes()
        if node["Alive"]
    )


def _report_odd_nodes() -> None:
    """Warn of each node whose libraries differ from those here."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0, max_retries=0)(lambda: describe_machine()["versions"])
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    answers = [task.options(scheduling_strategy=place).remote() for place in places]
    ours = describe_machine()["versions"]
    for node, answer in zip(nodes, answers, strict=True):
        name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
        try:
            theirs = ray.get(answer)
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            print(f"warning: {name} cannot run DOSA's code: {reason}", file=sys.stderr)
            continue
        if odd := [
            f"{lib} {theirs[lib]} (here {ours[lib]})" for lib in ours if theirs[lib] != ours[lib]
        ]:
            print(f"warning: {name} has other versions: {', '.join(odd)}.", file=sys.stderr)
