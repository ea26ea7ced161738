"""Data sets and the steps that are chained onto them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import bad_argument, bounded, counted, instance, one_of
from . import config
from ._draws import call_at, new_seed
from ._prefetch import Epochs, in_parallel, prefetched, timed, worker_count
from ._rows import Row, as_row, as_tensor, merged, names_of, padded, stacked
from .transforms import Compose

Key = tuple[int, ...]  # What tells one pass from another: the epoch, and the number of each repeat.
_Columns = str | Sequence[str] | None
_Rows = Callable[[Key], Iterator[Row]]


class BatchInfo:
    """Where a batch lies, counted from 0: the last argument of a `per_batch_map`."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch, self._batch = epoch, batch

    def get_epoch_num(self) -> int:
        """The epoch."""
        return self._epoch

    def get_batch_num(self) -> int:
        """The batch within it."""
        return self._batch


def split_sizes(sizes: Sequence[float], total: int) -> list[int]:
    """Rounds shares as MindSpore does: the first part that can takes up the difference."""
    if all(isinstance(size, int) for size in sizes):
        counts = [int(size) for size in sizes]
    elif abs(sum(bounded("split", "sizes", size, 0, 1) for size in sizes) - 1) < 1e-4:
        counts = [round(size * total) for size in sizes]
        difference = total - sum(counts)
        counts[next((i for i, count in enumerate(counts) if count + difference > 0), 0)] += difference
    else:
        counts = []
    if sum(counts) != total or min(counts, default=0) < 1:
        wanted = f"counts that add up to {total}, or shares that add up to 1, with a row in each part"
        raise bad_argument("split", "sizes", sizes, wanted)
    return counts


class Dataset:
    """Rows of named columns. Iterating gives lists of tensors, which a thread prepares ahead.

    Each pass is an epoch. Its order and its random transforms depend only on the seed and the epoch's number.
    """

    def __init__(self, names: Sequence[str], rows: _Rows, size: Callable[[], int] | None = None) -> None:
        self._names = list(names)
        self._rows = rows
        self._count = size
        self._size: int | None = None
        self._epoch = 0
        self._parent: Dataset | None = None
        self._batch_size = self._repeats = 1
        self._place: Key = (0,)  # The shard, and the steps since the source: each draws numbers of its own.
        self._per_row: Callable[[Dataset], Dataset] | None = None  # This step, if it keeps every row's place.

    def _chain(
        self,
        rows: _Rows,
        size: Callable[[int], int] | None = lambda size: size,
        names: Sequence[str] | None = None,
        per_row: Callable[[Dataset], Dataset] | None = None,
    ) -> Dataset:
        step = Dataset(names or self._names, rows, size and (lambda: size(self.get_dataset_size())))
        step._parent, step._place, step._per_row = self, (*self._place, 1), per_row
        step._batch_size, step._repeats = self._batch_size, self._repeats
        return step

    def _positions(self, op: str, columns: _Columns) -> list[int]:
        return [
            self._names.index(one_of(op, "columns", name, *self._names))
            for name in names_of(columns or self._names)
        ]

    def get_col_names(self) -> list[str]:
        """The columns' names."""
        return list(self._names)

    def get_dataset_size(self) -> int:
        """The rows, or batches, of an epoch. Where only a pass can tell, it makes one."""
        if self._size is None:
            self._size = self._count() if self._count else sum(1 for _ in self._rows((0,)))
        return self._size

    def _has_known_size(self) -> bool:
        if self._size is not None:
            return True
        is_counted = self._count is not None and self._repeats != -1
        return is_counted and (self._parent is None or self._parent._has_known_size())

    __len__ = get_dataset_size

    def __bool__(self) -> bool:
        return True  # `if valid_dataset:` must not make a pass.

    def get_batch_size(self) -> int:
        """The rows of a whole batch."""
        return self._batch_size

    def get_repeat_count(self) -> int:
        """The passes of an epoch; -1 for no end."""
        return self._repeats

    def get_class_indexing(self) -> dict[str, int]:
        """The labels of an `ImageFolderDataset`, by the folders' names."""
        if self._parent is None:
            raise TypeError(f"{type(self).__name__} has no named classes; only ImageFolderDataset does")
        return self._parent.get_class_indexing()

    def num_classes(self) -> int:
        """How many classes an `ImageFolderDataset` has."""
        return len(self.get_class_indexing())

    def output_shapes(self) -> list[list[int]]:
        """The shapes in the first row."""
        return [list(np.shape(value)) for value in next(self._rows((0,)), ())]

    def output_types(self) -> list[Any]:
        """NumPy's dtypes in the first row."""
        return [np.asarray(value).dtype for value in next(self._rows((0,)), ())]

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch's, counted from 0, as for a resumed run."""
        self._epoch = counted("set_epoch", "epoch", epoch, 0)

    def _mapped(
        self, site: str, function: Callable[[Row, int, int], Row], rows: _Rows, workers: int
    ) -> _Rows:
        """`function` takes a row, the epoch and the row's number."""
        start, process = (new_seed(), *self._place, 0), timed(site, function)
        return lambda key: in_parallel(
            lambda item: call_at((*start, *key, item[0]), process, item[1], key[0], item[0] - 1),
            enumerate(rows(key), 1),
            workers,
        )

    def map(
        self,
        operations: Any,
        input_columns: _Columns = None,
        output_columns: _Columns = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
    ) -> Dataset:
        """Calls a function, or several in turn, on some columns, by default the first."""
        function = Compose(operations if isinstance(operations, list | tuple) else [operations])
        workers = worker_count("map", num_parallel_workers, python_multiprocessing, max_rowsize)
        inputs = self._positions("map", input_columns or self._names[:1])
        outputs = names_of(output_columns or [self._names[i] for i in inputs])

        def process(row: Row, epoch: int, number: int) -> Row:
            return merged(row, inputs, as_row("map", function(*(row[i] for i in inputs)), outputs))

        return self._chain(
            self._mapped("Map::Process", process, self._rows, workers),
            names=names_of(merged(self._names, inputs, outputs)),
            per_row=lambda part: part.map(operations, input_columns, output_columns, workers),
        )

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: _Columns = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """Keeps the rows whose columns satisfy `predicate`."""
        inputs = self._positions("filter", input_columns)
        tested = self._mapped(
            "Filter::Process",
            lambda row, *_: row if predicate(*(row[i] for i in inputs)) else (),
            self._rows,
            worker_count("filter", num_parallel_workers),
        )
        return self._chain(lambda key: (row for row in tested(key) if row), None)

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draws each row from among the next `buffer_size`."""
        counted("shuffle", "buffer_size", buffer_size, 2)
        seed = new_seed()
        return self._chain(lambda key: shuffled(self._rows(key), buffer_size, (seed, buffer_size, *key)))

    def _groups(self, key: Key, size: int, least: int) -> Iterator[Row]:
        """Batches whose columns are still lists."""
        source = self._rows(key)
        while len(rows := list(itertools.islice(source, size))) >= least:
            yield tuple(map(list, zip(*rows, strict=True)))

    def _whole_batches(self, size: int, least: int) -> _Rows | None:
        """For sources that can cut a batch out at once."""
        return None

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: _Columns = None,
        output_columns: _Columns = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
    ) -> Dataset:
        """Stacks rows. The last batch may be smaller, unless it is dropped.

        `per_batch_map` first takes a list for each of `input_columns`, and a `BatchInfo`, and gives lists.
        """
        size = counted("batch", "batch_size", batch_size)
        least = size if drop_remainder else 1
        workers = worker_count("batch", num_parallel_workers, python_multiprocessing, max_rowsize)
        if not callable(per_batch_map) and (per_batch_map or input_columns or output_columns):
            raise bad_argument("batch", "per_batch_map", per_batch_map, "a function, beside its columns")
        inputs = self._positions("batch", input_columns)
        outputs = names_of(output_columns or [self._names[i] for i in inputs])
        names = names_of(merged(self._names, inputs, outputs))

        def process(group: Row, epoch: int, number: int) -> Row:
            if per_batch_map is not None:
                result = per_batch_map(*(group[i] for i in inputs), BatchInfo(epoch, number))
                is_several = isinstance(result, tuple) or (isinstance(result, list) and len(outputs) > 1)
                if len(new := result if is_several else (result,)) != len(outputs):
                    raise bad_argument("batch", "per_batch_map", result, f"a list for each of {outputs}")
                group = merged(group, inputs, new)
            return tuple(map(stacked, names, group))

        rows = None if per_batch_map else self._whole_batches(size, least)
        batches = self._chain(
            rows
            or self._mapped("Batch::Process", process, lambda key: self._groups(key, size, least), workers),
            lambda count: (count + size - least) // size,
            names,
        )
        batches._batch_size = size
        return batches

    def padded_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """`batch`, after padding the columns in `pad_info`, which gives each a shape and a value.

        A size or shape of None is the batch's largest. An empty dict pads every column so, with zeros.
        """
        if pad_info is None:
            return self.batch(batch_size, drop_remainder, num_parallel_workers)
        settings = pad_info or dict.fromkeys(self._names)

        def pad_column(values: list[Any], shape: Any, fill: Any) -> list[Any]:
            largest = [max(sizes) for sizes in zip(*(value.shape for value in values), strict=False)]
            wanted = itertools.zip_longest(shape, largest[: len(shape)]) if shape else ()
            sizes = [most if size in (None, -1) else size for size, most in wanted] or largest
            return [padded("padded_batch", value, sizes, fill) for value in values]

        return self.batch(
            batch_size,
            drop_remainder,
            num_parallel_workers,
            input_columns=list(settings),
            per_batch_map=lambda *columns: tuple(
                pad_column(values, *(setting or (None, None)))
                for values, setting in zip(columns, settings.values(), strict=False)
            ),
        )

    def repeat(self, count: int | None = None) -> Dataset:
        """Makes an epoch of several passes; None and -1 go on for ever."""
        passes = -1 if count is None or count == -1 else counted("repeat", "count", count)

        def rows(key: Key) -> Iterator[Row]:
            for number in itertools.count() if passes == -1 else range(passes):
                source = self._rows((*key, number))
                if (first := next(source, None)) is None:
                    return
                yield first
                yield from source

        def size(once: int) -> int:
            if passes == -1:
                raise _Endless(
                    "a data set that repeats for ever has no size; give repeat a count, or take some rows"
                )
            return once * passes

        repeated = self._chain(rows, size)
        repeated._repeats = max(self._repeats * passes, -1) if passes > 0 else -1
        return repeated

    def take(self, count: int = -1) -> Dataset:
        """The first rows; -1 takes all."""
        if count == -1:
            return self._chain(self._rows)
        counted("take", "count", count)
        return self._chain(
            lambda key: itertools.islice(self._rows(key), count),
            (lambda size: min(size, count)) if self._has_known_size() else None,
        )

    def skip(self, count: int) -> Dataset:
        """All but the first rows."""
        counted("skip", "count", count, 0)
        return self._chain(
            lambda key: itertools.islice(self._rows(key), count, None), lambda size: max(size - count, 0)
        )

    def project(self, columns: str | Sequence[str]) -> Dataset:
        """Only those columns, in that order."""
        kept = self._positions("project", columns)
        return self._chain(
            lambda key: (tuple(row[i] for i in kept) for row in self._rows(key)),
            names=names_of(columns),
            per_row=lambda part: part.project(columns),
        )

    def rename(self, input_columns: str | Sequence[str], output_columns: str | Sequence[str]) -> Dataset:
        """Gives some columns new names."""
        inputs, outputs = self._positions("rename", input_columns), names_of(output_columns)
        if len(inputs) != len(outputs):
            raise bad_argument("rename", "output_columns", output_columns, f"{len(inputs)} names")
        return self._chain(
            self._rows,
            names=names_of(merged(self._names, inputs, outputs)),
            per_row=lambda part: part.rename(input_columns, output_columns),
        )

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """apply_func(self)."""
        return instance("apply", "apply_func", apply_func(self), Dataset)

    def _with(self, op: str, datasets: Dataset | Sequence[Dataset]) -> list[Dataset]:
        others = datasets if isinstance(datasets, list | tuple) else [datasets]
        return [self, *(instance(op, "datasets", other, Dataset) for other in others)]

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """The columns of all side by side, for as long as the shortest lasts."""
        parts = self._with("zip", datasets)
        is_known = all(part._has_known_size() for part in parts)
        return self._chain(
            lambda key: (sum(rows, ()) for rows in zip(*(part._rows(key) for part in parts), strict=False)),
            (lambda _: min(map(len, parts))) if is_known else None,
            names_of([name for part in parts for name in part._names]),
        )

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """The rows of all in turn. They must have the same columns."""
        parts = self._with("concat", datasets)
        for part in parts:
            if part._names != self._names:
                raise bad_argument("concat", "datasets", part._names, f"the columns {self._names}")
        return self._chain(
            lambda key: (row for part in parts for row in part._rows(key)),
            (lambda _: sum(map(len, parts))) if all(part._has_known_size() for part in parts) else None,
        )

    __add__ = concat

    def _part(self, positions: Any, reshuffles: bool) -> Dataset:
        """Those of the first epoch's rows, so that no later epoch moves a row to another part."""
        if self._per_row and self._parent is not None:
            return self._per_row(self._parent._part(positions, reshuffles))
        kept = set(positions.tolist())
        return self._chain(
            lambda key: (row for i, row in enumerate(self._rows((0,))) if i in kept), lambda _: len(kept)
        )

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Parts that share no row, of so many rows or of such shares. Each keeps its rows in every epoch."""
        total = self.get_dataset_size()
        ends = list(itertools.accumulate(split_sizes(sizes, total)))
        order = (
            np.random.default_rng([new_seed(), total]).permutation(total) if randomize else np.arange(total)
        )
        return tuple(self._part(positions, randomize) for positions in np.split(order, ends[:-1]))

    def _pass(self, shape: Callable[[list[Any]], Any], output_numpy: bool) -> Generator[Any, None, None]:
        self._epoch += 1
        convert = timed(
            "Iterator::Convert",
            lambda row: shape(list(row if output_numpy else map(as_tensor, self._names, row))),
        )
        return prefetched(map(convert, self._rows((self._epoch - 1,))), config.get_prefetch_size())

    def __iter__(self) -> Generator[list[Any], None, None]:
        return self._pass(list, False)

    def create_tuple_iterator(
        self,
        columns: _Columns = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> Iterator[list[Any]]:
        """An iterator over lists of columns, which can be gone through `num_epochs` times.

        The values are copies, whatever `do_copy` says.
        """
        kept = self._positions("create_tuple_iterator", columns)
        return Epochs(lambda: self._pass(lambda row: [row[i] for i in kept], output_numpy), num_epochs)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> Iterator[dict[str, Any]]:
        """The same over dicts of columns."""
        return Epochs(
            lambda: self._pass(lambda row: dict(zip(self._names, row, strict=True)), output_numpy), num_epochs
        )


class _Endless(ValueError, TypeError):
    """`list` and progress bars take a TypeError from `len` to mean that there is no length."""


def shuffled(rows: Iterator[Row], buffer_size: int, seeds: Sequence[int]) -> Iterator[Row]:
    random = np.random.default_rng(seeds)
    buffer = list(itertools.islice(rows, buffer_size))
    for row in rows:
        place = random.integers(buffer_size)
        yield buffer[place]
        buffer[place] = row
    for place in random.permutation(len(buffer)):
        yield buffer[place]


def zip_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """The columns of two or more data sets side by side."""
    if not isinstance(datasets, tuple | list) or len(datasets) < 2:
        raise bad_argument("zip", "datasets", datasets, "a tuple of two or more data sets", TypeError)
    return instance("zip", "datasets", datasets[0], Dataset).zip(datasets[1:])
