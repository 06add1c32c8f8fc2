"""Run a Ray cluster of two nodes on loopback, print its address, and stop when standard input ends."""

import sys

from ray.cluster_utils import Cluster

from seesay.cluster.connection import private_nodes

if __name__ == "__main__":
    with private_nodes():
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, include_dashboard=False, include_log_monitor=False, no_monitor=True)
            print(cluster.address, flush=True)
            sys.stdin.read()
        finally:
            cluster.shutdown()
