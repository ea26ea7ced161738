"""Trains the network of boost.py on Fashion-MNIST, on as many ranks as mpirun starts.

mpirun -n 2 --bind-to none python examples/data_parallel.py
"""

import argparse
import itertools
import statistics
import sys
import time

import glassine as gs
from boost import Net, batches, manual
from glassine import communication, nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist", help="folder of the IDX files")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--samples", type=int, help="use only so many images on each rank")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--adasum", action="store_true", help="merge the ranks' steps, not their gradients")
    args = parser.parse_args()

    communication.init()
    rank, ranks = communication.get_rank(), communication.get_group_size()
    gs.set_auto_parallel_context(parallel_mode=gs.ParallelMode.DATA_PARALLEL, gradients_mean=True)
    gs.set_seed(args.seed)  # The same on all ranks, so that their shards do not overlap.
    try:
        train = batches(args.data, "train", args.samples, num_shards=ranks, shard_id=rank)
        test = batches(args.data, "test", args.samples)
    except (OSError, ValueError) as error:
        sys.exit(f"{error}\nInstall Debian's dataset-fashion-mnist, or pass --data DIR.")

    net = Net()
    rate = nn.CosineDecayLR(0.0, 0.05, args.epochs * len(train))
    optimizer = nn.Momentum(net.trainable_params(), rate, 0.9, weight_decay=1e-4)
    options = manual("adasum", device_number=1) if args.adasum else {}
    model = gs.Model(net, nn.CrossEntropyLoss(), optimizer, {"accuracy"}, **options)
    ends: list[float] = []
    model.train(
        args.epochs, train, gs.LambdaCallback(on_train_step_end=lambda _: ends.append(time.perf_counter()))
    )
    if rank == 0:
        seconds = statistics.median(later - end for end, later in itertools.pairwise(ends))
        print(
            f"{len(ends)} steps of {seconds * 1e3:.1f} ms; test accuracy {model.eval(test)['accuracy']:.2%}"
        )


if __name__ == "__main__":
    main()
