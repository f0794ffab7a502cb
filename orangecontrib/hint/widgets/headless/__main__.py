"""Run a workflow without a display, and print the learned hierarchies and their scores."""

import os
import sys
import warnings
from argparse import ArgumentParser
from pathlib import Path

from Orange.evaluation import CA, RMSE
from Orange.widgets.evaluate.owtestandscore import OWTestAndScore

from ...workflows import FOLDER
from ..owdecompose import OWDecompose
from . import run_workflow


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("workflow", nargs="?", type=Path, default=FOLDER / "tour.ows", help="by default, the tour")
    path = parser.parse_args().workflow
    if not path.is_file():
        parser.error(f"there is no file {path}")
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    warnings.filterwarnings("ignore", "decorate OW", module="orangewidget.gui")  # meant for Orange's developers
    with run_workflow(path) as workflow:
        for title, widget in workflow.widgets.items():
            if isinstance(widget, OWDecompose) and widget.model:
                print(f"{title}:\n{widget.model.hierarchy}\n")
        for title, widget in workflow.widgets.items():
            if isinstance(widget, OWTestAndScore) and (results := workflow.output(title, "Evaluation Results")):
                has_classes = results.domain.has_discrete_class
                print(f"{title}, {'accuracy' if has_classes else 'RMSE'}:")
                for name, score in zip(results.learner_names, (CA if has_classes else RMSE)(results), strict=True):
                    print(f"  {score:{'6.1%' if has_classes else '8.4g'}}  {name}")
        for error in workflow.errors:
            print(error, file=sys.stderr)
        return 1 if workflow.errors else 0


if __name__ == "__main__":
    sys.exit(main())
