"""Measure the time for widget discovery in Canvas, and for compiling and loading the kernels.

Each measurement runs in a new process. Run as `python benchmarks/startup.py`; it needs no suite.
"""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from common import print_table

DISCOVERY_SCRIPT = """
from Orange.canvas.config import Config
from Orange.widgets.utils import webview
from AnyQt.QtWidgets import QApplication
from orangecanvas.registry import WidgetRegistry
application, config = QApplication([]), Config()
discovery, points = config.widget_discovery(WidgetRegistry()), list(config.widgets_entry_points())
ours = [point for point in points if point.name == "HINT"]
discovery.run([point for point in points if point not in ours])
start()
discovery.run(ours)
assert discovery.handler.registry.widgets("HINT")
"""
FIRST_FIT_SCRIPT = """
from Orange.data import Table
from orangecontrib.hint import HINTLearner
data = Table("heart_disease")
start()
HINTLearner()(data)(data)
"""
EXPERT_FIT_SCRIPT = FIRST_FIT_SCRIPT.replace(
    'Table("heart_disease")', 'load_sample("housing-loans-all")[::40]'
).replace("from Orange.data import Table", "from orangecontrib.hint.samples import load_sample")
WARM_UP_SCRIPT = "start()\nfrom orangecontrib.hint.engine.warmup import warm_up\nwarm_up().wait()"
WIDGET_FIT_SCRIPT = FIRST_FIT_SCRIPT.replace("start()", WARM_UP_SCRIPT)
KERNELS_SCRIPT = f"import Orange\n{WARM_UP_SCRIPT}"
TIMING_TEMPLATE = """
import time
def start():
    global started
    started = time.perf_counter(), time.process_time()
{}
print(time.perf_counter() - started[0], time.process_time() - started[1])
"""


def time_script(script: str, cache_directory: str) -> list[float]:
    """Return the wall and CPU seconds from the call of `start()` in `script` to its end."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory, "QT_QPA_PLATFORM": "offscreen"}
    output = subprocess.check_output([sys.executable, "-c", TIMING_TEMPLATE.format(script)], env=environment, text=True)
    return list(map(float, output.splitlines()[-1].split()))


def main() -> None:
    with TemporaryDirectory() as cache, TemporaryDirectory() as other_cache, TemporaryDirectory() as third_cache:
        cases = [
            ("Canvas finds the widgets", DISCOVERY_SCRIPT, cache),
            ("First fit in a script, nothing compiled", FIRST_FIT_SCRIPT, other_cache),
            ("The same on an expert model's rows", EXPERT_FIT_SCRIPT, third_cache),
            ("First fit as a widget runs it, nothing compiled", WIDGET_FIT_SCRIPT, cache),
            ("Kernels ready in a later process", KERNELS_SCRIPT, cache),
            ("First fit in a script, in a later process", FIRST_FIT_SCRIPT, other_cache),
        ]
        rows = ((title, *time_script(script, cache_directory)) for title, script, cache_directory in cases)
        print_table(["step", "seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
