import asyncio
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from testrun.adapters import spool


async def chunked(data, size):
    for start in range(0, len(data), size):
        yield data[start : start + size]


@given(st.lists(st.binary(max_size=20), max_size=9), st.lists(st.integers(0, 400), max_size=4), st.integers(1, 90))
def test_a_log_is_whole_and_has_no_line_twice_wherever_its_streams_broke(texts, breaks, chunk):
    lines = [b"2030-01-01T00:00:0%d.%09dZ %b\n" % (n // 3, n, text.replace(b"\n", b"")) for n, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "pod", "runner.log")
        for length in [*breaks, None]:
            stamp = spool.resume(file)
            served = b"".join(line for line in lines if line[:19] >= (stamp or b"")[:19])
            asyncio.run(spool.append(file, spool.after(stamp, chunked(served[:length], chunk))))
        assert file.read_bytes() == b"".join(lines)
