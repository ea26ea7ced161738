"""Joining a job, and its ranks and groups."""

from collections.abc import Sequence

from .._core import Job
from .._errors import bad_argument, bounded, counted, instance, one_of
from .._tuning import notice

MCCL_WORLD_COMM_GROUP = WORLD = "mccl_world_group"
# Other names of the same group.
HCCL_WORLD_COMM_GROUP = "hccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"


class GlobalComm:
    """The world's name, the backend's, and whether this process is in a job."""

    WORLD_COMM_GROUP = WORLD
    BACKEND = "mccl"
    INITED = False


def group_name(op: str, group: str | None) -> str:
    return WORLD if group is None else instance(op, "group", group, str)


def small_int(op: str, arg: str, got: int) -> int:
    if counted(op, arg, got, 0) >= 2**31:
        raise bad_argument(op, arg, got, "less than 2^31")
    return int(got)


def place_in(op: str, arg: str, world_rank: int, group: str | None) -> int:
    ranks = Job.ranks(group_name(op, group))
    if counted(op, arg, world_rank, 0) not in ranks:
        raise bad_argument(op, arg, world_rank, f"the world rank of a member of '{group or WORLD}'")
    return ranks.index(world_rank)


def init(backend_name: str | None = None) -> None:
    """Joins the job that `mpirun` or `srun` started. Without a launcher, the world is this process alone.

    The ranks on a machine split its cores, unless the number of threads has been set. Every backend is MPI.
    """
    if one_of("init", "backend_name", backend_name, None, "mccl", "mpi", "hccl", "nccl") in ("hccl", "nccl"):
        notice(f"backend_name={backend_name!r}")
    Job.init()
    GlobalComm.INITED = True


def release() -> None:
    """Leaves the job for good, as a normal exit does. It waits for the other ranks to leave."""
    GlobalComm.INITED = False
    Job.release()


def set_timeout(seconds: float) -> None:
    """Sets how long this rank waits for others in one collective before it raises `RuntimeError`.

    It starts as `GLASSINE_COLLECTIVE_TIMEOUT`, or else 1800.
    """
    Job.set_timeout(bounded("set_timeout", "seconds", seconds))


def get_rank(group: str = WORLD) -> int:
    """This process's place in the group, from 0."""
    return Job.rank(group_name("get_rank", group))


def get_group_size(group: str = WORLD) -> int:
    """How many ranks the group has."""
    return Job.size(group_name("get_group_size", group))


def get_local_rank(group: str = WORLD) -> int:
    """This process's place among the group's ranks on this machine."""
    return Job.local_rank(group_name("get_local_rank", group))


def get_local_rank_size(group: str = WORLD) -> int:
    """How many of the group's ranks are on this machine."""
    return Job.local_size(group_name("get_local_rank_size", group))


def get_process_group_ranks(group: str = WORLD) -> list[int]:
    """The world ranks of the group's members, in its order."""
    return Job.ranks(group_name("get_process_group_ranks", group))


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """The world rank of the member at that place in the group."""
    op = "get_world_rank_from_group_rank"
    ranks = Job.ranks(group_name(op, group))
    if counted(op, "group_rank_id", group_rank_id, 0) >= len(ranks):
        raise bad_argument(op, "group_rank_id", group_rank_id, f"0 to {len(ranks) - 1}")
    return ranks[group_rank_id]


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """The place in the group of the member with that world rank."""
    return place_in("get_group_rank_from_world_rank", "world_rank_id", world_rank_id, group)


def create_group(group: str, rank_ids: Sequence[int], options: None = None) -> None:
    """Names a group of world ranks. All its members must call this; other ranks may."""
    op = "create_group"
    one_of(op, "options", options, None)
    if not isinstance(rank_ids, list | tuple | range):
        raise bad_argument(op, "rank_ids", rank_ids, "a list of ranks", TypeError)
    Job.create_group(
        instance(op, "group", group, str), [small_int(op, "rank_ids", rank) for rank in rank_ids]
    )


def destroy_group(group: str) -> None:
    """Frees a group and its name. All its members must call this."""
    Job.destroy_group(group_name("destroy_group", group))
