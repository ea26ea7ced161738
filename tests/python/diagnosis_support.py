"""Small traces whose critical paths can be worked out by hand. Times are microseconds."""

import itertools
import sys
from pathlib import Path

from command_support import REPOSITORY, glassine, kernel, query, span, summary, write_trace

FAULTY_JOB = REPOSITORY / "benchmarks/faulty_job.py"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"
_correlations = itertools.count(1)


def run_op(op, ts, name, start, dur, stream=7, op_dur=10, op_args=None, **args):
    """An operator that launches a kernel as it begins."""
    correlation = next(_correlations)
    return [
        span(op, ts, op_dur, **(op_args or {})),
        span("cudaLaunchKernel", ts, 5, "cuda_runtime", correlation=correlation),
        kernel(name, start, dur, stream, correlation=correlation, **args),
    ]


def wait(ts, dur, op="aten::item"):
    return [span(op, ts, dur), span("cudaStreamSynchronize", ts, dur, "cuda_runtime")]


def stepped(make_step, length, count=4, start=0):
    """`make_step(ts)` gives the events of the step that starts then."""
    events = []
    for index in range(count):
        ts = start + index * length
        events += [span(f"ProfilerStep#{index + 1}", ts, length, "user_annotation"), *make_step(ts)]
    return events


def busy_step(ts, dur=9980, name="gemm", op="aten::mm", **args):
    """The device computes nearly all the time, and the host waits for it."""
    return run_op(op, ts, name, ts + 10, dur, **args) + wait(ts + 10, dur + 10)


def collective(ts, start, dur, elements=25_000_000, group="0", size=4, stream=20):
    arguments = {"Collective name": "allreduce", "In msg nelems": elements, "Out msg nelems": elements}
    arguments |= {"dtype": "Float", "Process Group Name": group, "Group size": size}
    return run_op("record_param_comms", ts, ALL_REDUCE, start, dur, stream, **arguments)


def write_job(computes, transfers=None, skews=None, groups=None, loads=None, folder="job", members=None):
    """Each rank loads, computes and joins an all-reduce, which ends when its group's last rank has come."""
    ranks = range(len(computes))
    transfers, skews = transfers or [500] * len(ranks), skews or [0] * len(ranks)
    groups, loads = groups or ["0"] * len(ranks), loads or [0] * len(ranks)
    arrivals = [10 + loads[rank] + computes[rank] for rank in ranks]
    ends = [max(arrivals[r] for r in ranks if groups[r] == groups[rank]) + transfers[rank] for rank in ranks]
    for rank in ranks:

        def step(ts, rank=rank):
            loaded, size = ts + loads[rank], groups.count(groups[rank])
            return [
                *([span(LOADER, ts, loads[rank], "user_annotation")] if loads[rank] else []),
                *run_op("aten::mm", loaded, "gemm", loaded + 10, computes[rank]),
                *collective(
                    loaded + 10,
                    ts + arrivals[rank],
                    ends[rank] - arrivals[rank],
                    group=groups[rank],
                    size=size,
                ),
                *wait(loaded + 20, ends[rank] - loads[rank] - 10),
            ]

        events = stepped(step, max(ends) + 10, start=1_700_000_000_000_000 + skews[rank])
        info = {"rank": rank, "world_size": len(ranks), **(members(rank) if members else {})}
        write_trace(f"{folder}/rank{rank}.json", events, distributedInfo=info)
    return folder


def findings(path, *options):
    """By kind, in their order."""
    return {finding["kind"]: finding for finding in summary(path, *options)["findings"]}


def findings_of(events, *options, **members):
    return findings(write_trace("trace.json", events, **members), *options)


def causes(events, table="critical_path", step=2):
    rows = query(
        write_trace("trace.json", events),
        f"SELECT cause, sum(duration_ns) FROM {table} WHERE step = {step} GROUP BY 1",
    )
    return {cause: total / 1000 for cause, total in rows}


def record_fault(framework, fault, *flags, steps=9, python=sys.executable):
    folder = Path(f"{framework}-{fault}")
    glassine("record", "-o", folder, *flags, "--", python, FAULTY_JOB, framework, fault, str(steps))
    return folder
