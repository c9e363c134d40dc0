# The recipe of docs/cluster.md, on two network namespaces that a cable joins and nothing else.
# Start it in mount and network namespaces of its own, in a planned study's folder. Arguments:
# a scratch folder, then the folders to hide from the worker.
set -eu
scratch=$1
shift

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
export RAY_ENABLE_UV_RUN_RUNTIME_ENV=0
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0  # or Ray finds its own address by way of a public one
mkdir "$scratch/head" "$scratch/worker"
echo '{}' > "$scratch/head/ray_bootstrap_config.yaml"
HOME=$scratch/head ray get-auth-token --generate > /dev/null
cp -r "$scratch/head/.ray" "$scratch/worker/"

# The worker's namespaces. It has its own /tmp/ray, and sees neither the project nor the study.
unshare --net --mount sleep infinity &
worker=$!
until [ "$(readlink /proc/$worker/ns/net)" != "$(readlink /proc/$$/ns/net)" ] &&
    [ "$(cat /proc/$worker/comm)" = sleep ]; do sleep 0.1; done
on_worker() { nsenter --target $worker --net --mount env HOME="$scratch/worker" "$@"; }
mkdir -p /tmp/ray
mount -t tmpfs none /tmp/ray
for folder in /tmp/ray "$@"; do on_worker mount -t tmpfs none "$folder"; done
if on_worker python -c 'import dosa._utils.errors' 2> /dev/null; then
    echo "the worker can import the project"
    exit 1
fi

ip link set lo up
ip link add head type veth peer name worker netns $worker
ip address add 10.0.0.1/24 dev head
ip link set head up
on_worker sh -c 'ip link set lo up; ip address add 10.0.0.2/24 dev worker; ip link set worker up'

small="--num-cpus 1 --object-store-memory 100000000"
export HOME="$scratch/head"
ray start --head --node-ip-address 10.0.0.1 --port 6379 --include-dashboard false $small
# Joining needs that switch at 1, so there the look-up is answered with the known address.
ray_command="
import os, ray._private.services, ray.scripts.scripts
ray._private.services.node_ip_address_from_perspective = lambda address=None: '10.0.0.2'
os.environ['RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER'] = '0'
ray.scripts.scripts.main()"
on_worker PYTHONPATH="$scratch/odd_versions" RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1 \
    python -c "$ray_command" start --address 10.0.0.1:6379 --node-ip-address 10.0.0.2 $small
RAY_ADDRESS=10.0.0.1:6379 dosa stage train
