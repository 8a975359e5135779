import os
from pathlib import Path

from tdodif import disk_cache
from tdodif.disk_cache import DiskCache


def test_it_stops_growing_and_the_next_job_drops_what_was_used_least_lately(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 320)
    (tmp_path / "notes.txt").write_text("the user's own")
    cache = DiskCache(tmp_path)
    for index in range(100):
        cache.put(str(index), bytes([index]) * 10)
    assert [index for index in range(100) if str(index) in cache] == list(range(32))
    for index in range(32):
        os.utime(tmp_path / f"{index}.features", (index, index))
    assert cache.get("0", Path.read_bytes) == bytes(10)
    assert cache.get("99", Path.read_bytes) is None

    later = DiskCache(tmp_path)
    assert [index for index in range(100) if str(index) in later] == [0, *range(8, 32)]
    assert later.has_room
    assert (tmp_path / "notes.txt").exists()
