"""A Ray cluster on loopback, steered by files in the folder that the argument names.

`add-NAME` holds a node's options; the node's id then appears in `node-NAME`. `kill-NAME` kills it.
"""

import json
import os
import sys
import time
from pathlib import Path

SMALL = {"num_gpus": 0, "object_store_memory": 10**8}


def serve(folder):
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
    from dosa_pipeline.execution.cluster import lean
    from ray.cluster_utils import Cluster

    def answer(name, text):
        (folder / "answer").write_text(text)
        (folder / "answer").rename(folder / name)

    lean.trim()  # or its dashboard would query cloud metadata addresses
    cluster, nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **SMALL}), {}
    answer("address", cluster.address)
    while True:
        for order in [*folder.glob("add-*"), *folder.glob("kill-*")]:
            verb, name = order.name.split("-")
            if verb == "add":
                nodes[name] = cluster.add_node(**SMALL | json.loads(order.read_text()))
                answer(f"node-{name}", nodes[name].node_id)
            else:
                cluster.remove_node(nodes[name], allow_graceful=False)
            order.unlink()
        time.sleep(0.1)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
