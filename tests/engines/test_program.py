from types import SimpleNamespace

import pytest

from awnet_monai.engines import program


@pytest.mark.parametrize(
    ("free_gb", "limit", "workers"), [(1, "max", 1), (7, "max", 2), (500, "max", 8), (500, "8000000000", 3)]
)
def test_workers_follow_the_memory(monkeypatch, tmp_path, free_gb, limit, workers):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(program, "_CONTAINERS_LIMIT", tmp_path / "memory.max")
    monkeypatch.setattr(program.psutil, "virtual_memory", lambda: SimpleNamespace(available=free_gb * 10**9))
    assert program.usual_workers() == workers


def test_what_was_hidden_from_monai_can_be_imported_afterwards(monkeypatch):
    monkeypatch.setattr(program, "_NOT_FOR_MONAI", dict.fromkeys(("sched", "json")))
    monkeypatch.setattr(program.gc, "freeze", int)
    with program.quick_imports():
        assert __import__("json").loads("1") == 1  # it was in use already
        with pytest.raises(ImportError):
            __import__("sched")
    assert __import__("sched").scheduler and program.gc.isenabled()
