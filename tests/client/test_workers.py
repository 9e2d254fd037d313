import subprocess
import sys

import pytest

from lenet.workers import cores


@pytest.mark.skipif(cores() < 2, reason="with one core no worker is started")
@pytest.mark.parametrize("name", ["script.py", "-"])
def test_workers_do_not_run_a_script_that_has_no_main_guard(tmp_path, name):
    script = """
import os
from lenet.workers import Crew
print("started")
pids = set(Crew(eval, "__import__('os').getpid()").results([{}] * 5))
print(len(pids) > 0, os.getpid() in pids, __spec__)
"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, name], input=script, cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (done.stdout, done.stderr) == ("started\nTrue False None\n", "")
