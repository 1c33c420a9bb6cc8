#!/usr/bin/env python3
"""`hsrnn distill` as a Ray job: ray job submit --working-dir . -- jobs/distill.py ARGS"""

import sys

from hsrnn_dist.cli import main

if __name__ == "__main__":
    main(["distill", *sys.argv[1:]])
