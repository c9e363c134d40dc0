"""The commands of docs/cluster.md, against a head that has only loopback."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[4] / "docs" / "cluster.md"
HEAD = """set -eu
ip link set lo up
mkdir -p /tmp/ray && mount -t tmpfs none /tmp/ray
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=made-up RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL= RAY_ENABLE_UV_RUN_RUNTIME_ENV=0
echo '{}' > "$1/ray_bootstrap_config.yaml"  # or the dashboard queries cloud metadata addresses
(cd "$1" && HOME=$1 ray start --head --num-cpus 1 --object-store-memory 100000000)
scp() { cp "$1" "$head/${2#head:}" "$3"; }
head=$1
"""


@pytest.mark.slow
def test_a_study_runs_as_a_job_and_its_fits_come_back(study, namespaces):
    pytest.importorskip("aiohttp_cors", reason="needs ray[default]")
    commands = re.search(r"## `ray job submit`.*?```sh\n(.*?)```", DOCS.read_text(), re.S)[1]
    study.probe(["a"], ray={"in_process": True})
    study.here("train")
    study.probe(["a", "b"])
    (head := study.home / "head").mkdir()
    output = study.run(*namespaces, "sh", "-c", HEAD + commands, "sh", head)
    assert re.findall(r"Trained (\d+) fit", output) == ["2", "0"]
    assert study.finished() == {"a-0", "a-1", "b-0", "b-1"}
    assert study.finished_runs().keys() == set(study.fits().values())
    assert (study.root / "reports" / "index.html").is_file()
