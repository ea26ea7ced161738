"""Writes captures from docs/capture-format.md alone, so that the reader is tested apart from the recorder.

A tick is half a nanosecond, and the methods take microseconds since `ORIGIN_NS`.
"""

import ctypes
import struct
from pathlib import Path

ORIGIN_NS = 1_700_000_000_000_000_000
FIRST_TICK = 10**12

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes, _xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64

KEYS = {"place": 2, "op": 3, "forward": 4, "text": 5, "value": 6, "address": 7, "allocated": 8, "reserved": 9}
KEYS |= {"cycles": 10, "instructions": 11, "cache_misses": 12, "cache_references": 13}


def ticks(us):
    return FIRST_TICK + round(2000 * us)


def u32(*numbers):
    return struct.pack(f"={len(numbers)}I", *numbers)


def text(value):
    data = value if isinstance(value, bytes) else str(value).encode()
    return u32(len(data)) + data


def tensors(shapes, dtype="float32"):
    return u32(len(shapes)) + b"".join(
        text(dtype) + u32(len(shape)) + struct.pack(f"={len(shape)}q", *shape) for shape in shapes
    )


def chunk(kind, payload):
    header = u32(kind, len(payload), _xxh3(payload, len(payload)) & 0xFFFFFFFF)
    return header + u32(_xxh3(header, 12) & 0xFFFFFFFF) + payload + bytes(-len(payload) % 16)


def words(message):
    data = message if isinstance(message, bytes) else message.encode()
    return [number for (number,) in struct.iter_unpack("=Q", data + bytes(-len(data) % 8))]


class Capture:
    """One process. Each `write` ends a file, and the next file describes the sites again."""

    def __init__(self, **settings):
        self.settings = {"pid": 4242, "host": "node", "command": "train.py", **settings}
        self.sites, self.threads, self.thread = {}, {}, 1

    def site(self, kind, fields=b""):
        return self.sites.setdefault(u32(kind) + fields, len(self.sites) + 1)

    def event(self, site, at, narrow=0, **arguments):
        slots = struct.pack("=QII", ticks(at), site, min(narrow, 0xFFFFFFFF))
        if narrow >= 0xFFFFFFFF:
            slots += struct.pack("=QII", narrow, 0, 1)
        for key, values in arguments.items():
            for value in values if isinstance(values, list) else [values]:
                slots += struct.pack("=QII", value, 0, KEYS[key])
        self.threads.setdefault(self.thread, []).append(slots)

    def span(self, site, at, length, **arguments):
        self.event(site, at, round(2000 * length), **arguments)

    def kernel(
        self, name, at, length, ops=(), graph=0, threads=1, flops=0, size=0, dtype="float32", **counts
    ):
        fields = text(name) * 2 + u32(name == "matmul", graph, threads) + struct.pack("=qq", flops, size)
        site = self.site(1, fields + tensors([[4, 8]], dtype) * 2)
        self.span(site, at, length, op=[ticks(start) for start in ops], **counts)

    def host(self, category, name, at, length, reason=""):
        self.span(self.site(2, text(name) + text(category)), at, length, text=words(reason))

    def cell_site(self, path):
        return self.site(7, text(path) + text("Dense"))

    def cell(self, path, at, length):
        self.span(self.cell_site(path), at, length)

    def op(self, name, at, length, shapes=(), cell=None, stack=(), forward=None):
        """`stack` is (file, line, function) from the outermost frame inwards."""
        frame = 0
        for file, line, function in stack:
            frame = self.site(8, u32(frame) + text(file) + u32(line) + text(function))
        place = frame << 32 | (self.cell_site(cell) if cell else 0)
        arguments = {"forward": ticks(forward)} if forward is not None else {"place": place} if place else {}
        self.span(self.site(6, text(name) + tensors(shapes)), at, length, **arguments)

    def step(self, kind, number, at):
        self.event(self.site({"program": 3, "optimizer": 4, "profiler": 5}[kind]), at, number)

    def marker(self, form, at, message="", number=0, domain="default"):
        site = self.site(9, text(domain) + u32(["mark", "start", "end"].index(form)))
        self.event(site, at, number, text=words(message))

    def counter(self, group, name, unit, at, value):
        (bits,) = struct.unpack("=Q", struct.pack("=d", value))
        self.event(self.site(10, text(group) + text(name) + text(unit)), at, value=bits)

    def memory(self, at, change, address, allocated, reserved):
        site = self.site(11 if change > 0 else 12)
        self.event(site, at, abs(change), address=address, allocated=allocated, reserved=reserved)

    def write(self, path, closed=True, dropped=0, started=0, **later_settings):
        body = b""
        for settings in (self.settings, later_settings):
            body += chunk(1, b"".join(text(key) + text(value) for key, value in settings.items()))
        for us in (0, 10**6):
            body += chunk(2, struct.pack("=Qqq", ticks(us), 1000 * us, ORIGIN_NS + 1000 * us))
        body += b"".join(chunk(3, u32(number) + fields) for fields, number in self.sites.items())
        for ring, (thread, events) in enumerate(self.threads.items()):
            slots = b"".join(events)
            body += chunk(4, u32(ring, thread) + struct.pack("=Q", len(slots) // 16) + slots)
        self.threads = {}
        header = b"\x89GSC\r\n\x1a\n" + u32(1, closed)
        header += struct.pack("=qQQQ", ORIGIN_NS + 1000 * started, 48 + len(body), dropped, 0)
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header + body)
        return path


STACK = [("train.py", 30, "main"), ("model.py", 12, "construct")]
SETTINGS = {
    "series": "ABCDEFGH",
    "segment": 0,
    "rank": 3,
    "device": 1,
    "world_size": 4,
    "metrics": 1,
    "flops_per_s/1/float32": "2e9",
    "flops_per_s/2/float32": "4e9",
    "bytes_per_s/1/1000": "8e9",
    "bytes_per_s/1/1000000": "1e9",
    "bytes_per_s/2/1000000": "2e9",
    "parameters": '{"record_shapes": true}',
    "metadata/model": '"mlp"',
}


def two_steps(**settings):
    """Profiler steps 5 and 6, of 100 us each, one eager and one compiled, with every kind of event."""
    capture = Capture(**SETTINGS | settings)
    capture.step("profiler", 5, 0)
    capture.marker("start", 1, "forward, then backward", 7, "phases")
    capture.memory(12, 2048, 0x1000, 2**20, 2**21)
    counts = {"cycles": 60_000, "instructions": 90_000, "cache_misses": 25, "cache_references": 100}
    capture.kernel("matmul", 14, 20, threads=2, flops=40_000, size=384, **counts)
    capture.op("matmul", 11, 25, [[4, 8], [8, 8]], "net.blocks.3.mlp", STACK)
    capture.cell("net.blocks.3.mlp", 10, 30)
    capture.cell("net", 9, 32)
    capture.kernel("matmul", 52, 10, threads=2, flops=40_000, size=384)
    capture.op("matmul", 50, 15, [[8, 4], [4, 8]], forward=11)
    capture.marker("end", 70, number=7, domain="phases")
    capture.memory(72, -2048, 0x1000, 2**20 - 2048, 2**21)
    capture.host("gc", "gc", 80, 5)
    capture.step("optimizer", 0, 90)
    capture.step("profiler", 6, 100)
    capture.op("add", 103, 1, [[4, 8], []], "net.head", [*STACK[:1], ("model.py", 20, "construct")])
    capture.op("relu", 105, 1, [[4, 8]], "net.act", [*STACK[:1], ("model.py", 21, "construct")])
    capture.host("compile", "graph", 110, 40, "a new shape: [4, 8]")
    capture.kernel("add+relu", 155, 8, ops=[105, 103, 60.5], graph=1, flops=64, size=2000)
    capture.host("jit", "step", 102, 70)
    capture.marker("mark", 180, "epoch 1")
    capture.step("profiler", 7, 200)
    capture.thread = 2
    capture.host("worker", "matmul", 15, 18)
    capture.host("api", "synchronize", 185, 3)
    capture.counter("cpu", "Job CPU", "%", 20, 150.0)
    capture.counter("cpu", "Job CPU", "%", 120, 50.0)
    return capture
