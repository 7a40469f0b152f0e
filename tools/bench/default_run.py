"""Processor time of default runs on CIFAR-10: python tools/bench/default_run.py tfdsvit sedem

It uses only what every release has, so PYTHONPATH can point it at an older checkout.
"""

import sys
import time

import torch

import tfcl_lite as tfcl


def main() -> None:
    torch.set_num_threads(1)
    data = tfcl.load("cifar10")
    for method in sys.argv[1:]:
        started = time.process_time()
        record = tfcl.run(method, data, device="cpu", progress=False)
        seconds = time.process_time() - started
        megabytes = record.state_bytes / 1e6
        print(f"{method}: {seconds:.1f} s, {megabytes:.0f} MB, accuracy {record.accuracy}")
        print(f"births {record.births}", flush=True)


if __name__ == "__main__":
    main()
