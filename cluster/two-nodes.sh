#!/bin/sh
# Two Ray nodes in network namespaces, the second with its own /tmp, train and label through `ray job submit`
# and an S3 server, and the second is cut off in mid-run. Needs root and iproute2: sudo cluster/two-nodes.sh
set -eu
cd "$(dirname "$0")/.."
first=hsrnn-$$-first second=hsrnn-$$-second
trap 'ip netns delete $first; ip netns delete $second' EXIT
ip netns add $first
ip netns add $second
ip -n $first link add eth0 type veth peer name eth0 netns $second
number=0
for node in $first $second; do
    number=$((number + 1))
    ip -n "$node" address add 10.77.0.$number/24 dev eth0
    ip -n "$node" link set lo up
    ip -n "$node" link set eth0 up
done
# The namespaces share a host name, from which gloo would take its address.
ip netns exec $first env SECOND_NAMESPACE=$second GLOO_SOCKET_IFNAME=eth0 no_proxy='*' \
    .venv/bin/pytest tests/cluster/test_two_nodes.py "$@"
