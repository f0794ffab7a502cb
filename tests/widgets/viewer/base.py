"""The base class of the Hierarchy Viewer tests."""

from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from tests.widgets.helpers import HintWidgetTest


class ViewerTest(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWHierarchyViewer)

    def send_viewer_inputs(self, source, data=None, widget=None):
        widget = widget or self.widget
        self.send_signals([(widget.Inputs.hierarchy, source), (widget.Inputs.data, data)], widget=widget)
        self.wait_for_task(widget)

    def wait_for_output(self, name, widget=None):
        widget = widget or self.widget
        self.wait_for_task(widget)
        return self.get_output(getattr(widget.Outputs, name), widget=widget)

    def get_node_captions(self):
        return {node.box.name: node.box.caption for node in self.widget.graph.scene.nodes}
