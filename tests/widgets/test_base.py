from threading import Event
from unittest.mock import patch

from Orange.data import DiscreteVariable, Table
from Orange.widgets.widget import Output
from orangewidget.utils.signals import summarize

from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.transform import HierarchyTransform
from orangecontrib.hint.widgets.base import TrainingWidget
from tests.engine.model.random_hierarchies import make_random_hierarchy
from tests.widgets.helpers import HintWidgetTest, wait_until


class EchoWidget(TrainingWidget):
    name = "Echo"

    class Outputs:
        data = Output("Data", Table)

    def process_data(self, data, monitor):
        return data

    def clear_results(self):
        self.Outputs.data.send(None)

    def make_task_function(self, data):
        function = self.process_data
        return lambda monitor: function(data, monitor)

    def on_done(self, result):
        self.Outputs.data.send(result)

    def send_report(self):
        self.report_key_values("<i>", [("a&b", "<b>x</b>")])
        self.report_text("", "<1")
        self.report_rows("", ["<u>"], [["<s>"]] * 201)
        self.report_data_summary("Data", self.data)


def run_until_stopped(data, monitor):
    while not monitor.is_stop_requested():
        monitor.report_progress(0.5)
        Event().wait(0.005)
    return data


class TestTrainingWidget(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(EchoWidget)
        self.iris = Table("iris")
        self.kernels_ready = Event()
        self.kernels_ready.set()
        self.enterContext(patch("orangecontrib.hint.widgets.task.warm_up", lambda _: self.kernels_ready))

    def start_widget_task(self, function):
        self.widget.process_data = function
        self.send_signal("Data", self.iris)
        return self.widget.task

    def test_new_data_cancels_the_running_task(self):
        task = self.start_widget_task(run_until_stopped)
        wait_until(lambda: self.widget.progressBarValue == 50)
        del self.widget.process_data
        self.send_data(self.iris[:7])
        wait_until(lambda: not task.thread.is_alive())
        assert len(self.get_output("Data")) == 7

    def test_an_uninterruptible_task_is_detached(self):
        started, release = Event(), Event()
        task = self.start_widget_task(lambda data, _: (started.set(), release.wait(), data)[-1])
        wait_until(started.is_set)
        self.send_data(None)
        self.widget.onDeleteWidget()
        assert task.thread.is_alive() and task.thread.daemon
        release.set()
        wait_until(task.future.done)
        self.process_events()
        assert self.get_output("Data") is None

    def test_waiting_for_compilation_shows_a_message_and_can_be_cancelled(self):
        self.kernels_ready.clear()
        with patch("orangecontrib.hint.widgets.base.is_compiling", lambda: True):
            task = self.start_widget_task(run_until_stopped)
            wait_until(self.widget.Information.compiling.is_shown)
        self.send_data(None)
        wait_until(lambda: not task.thread.is_alive())
        assert not self.widget.Information.active

    def test_stop_keeps_the_result(self):
        self.start_widget_task(run_until_stopped)
        self.widget.stop_task()
        self.wait_for_task()
        assert self.get_output("Data") is self.iris

    def test_errors_are_shown_and_cleared(self):
        def raise_input_error(*_):
            raise InputError("{a} <b>x</b>")

        self.send_data(self.iris)
        self.start_widget_task(raise_input_error)
        self.wait_for_task()
        assert (self.get_error_text(), self.get_output("Data")) == ("{a} <b>x</b>", None)
        self.send_data(self.iris[:0])
        assert "no rows" in self.get_error_text() and "{a}" not in self.get_error_text()
        self.send_data(None)
        assert not self.get_error_text()

    def test_the_report_escapes_html(self):
        self.iris.name = "<em>"
        self.send_data(self.iris)
        html = self.get_report_html()
        for text in ("&lt;i&gt;", "a&amp;b", "&lt;b&gt;x", "&lt;1", "&lt;u&gt;", "&lt;s&gt;", "&lt;em&gt;", "1 more"):
            assert text in html

    def test_a_hierarchy_has_a_summary(self):
        hierarchy = make_random_hierarchy(0).renamed({"c0": "<b>"})
        variables = [DiscreteVariable(feature.name, feature.values) for feature in hierarchy.features]
        summary = summarize(HierarchyTransform(hierarchy, variables))
        assert summary.summary == 3 and "&lt;b&gt;" in summary.details
