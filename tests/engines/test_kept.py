import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from awnet_monai.engines.training.kept import kept


def test_those_who_ask_at_once_get_one_answer_for_each_basis(tmp_path):
    calls = itertools.count()

    def ask(basis):
        return kept(tmp_path / "new", lambda: time.sleep(0.05) or next(calls), basis)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, "abab"))
    assert (sorted(answers[:2]), answers[2:]) == ([0, 1], answers[:2])
