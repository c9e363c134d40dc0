"""Cutting a private Ray down to what a sweep needs. It has no public switches for this."""

import argparse
import sys
from typing import Any

import ray
from ray._private import node, ray_constants, services


def trim() -> None:
    """Call this before `ray.init`."""
    ray_constants.ENABLE_RAY_CLUSTER = False  # listen on loopback alone, even if imported earlier
    # Even with the dashboard off, its process would start and query cloud metadata addresses.
    # The autoscaler and the relay of workers' logs would only take memory.
    for needless in ("start_api_server", "start_monitor", "start_log_monitor"):
        setattr(node.Node, needless, lambda *args, **kwargs: None)
    python = services._build_python_executable_command_memory_profileable

    def command(component: str, *rest: Any) -> list[str]:
        if component == ray_constants.PROCESS_TYPE_DASHBOARD_AGENT:
            return [sys.executable, "-P", "-m", __name__]
        return python(component, *rest)

    services._build_python_executable_command_memory_profileable = command  # type: ignore[assignment]
    ray._private.utils.get_dashboard_dependency_error = ImportError  # spares importing them


def _stand_in_for_the_dashboard_agent() -> None:
    """A node waits for this agent's ports, and the real one takes seconds to load its metrics."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--session-dir")
    parser.add_argument("--node-id")
    given, _ = parser.parse_known_args()
    raylet: Any = ray._raylet
    for service in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
        name = getattr(raylet, f"{service}_PORT_NAME")
        raylet.persist_port(given.session_dir, given.node_id, name, -1)  # not in use
    sys.stdin.read()  # until the node is gone


if __name__ == "__main__":
    _stand_in_for_the_dashboard_agent()
