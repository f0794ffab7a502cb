from orangecontrib.hint.samples import SAMPLES
from orangecontrib.hint.widgets.owsamples import OWSamples
from tests.widgets.helpers import HintWidgetTest


class TestSamples(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWSamples)

    def test_each_sample_is_sent_and_described(self):
        for row, (name, sample) in enumerate(SAMPLES.items()):
            self.widget.samples_view.setCurrentRow(row)
            self.wait_for_task()
            assert (self.get_output("Data").name, self.widget.description_label.text()) == (name, sample.description)
        assert sample.title in self.get_report_html()

    def test_the_choice_is_stored_by_name(self):
        self.widget.samples_view.setCurrentRow(0)
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.widget = self.create_widget(OWSamples, stored_settings=settings)
        self.wait_for_task()
        assert (settings["sample"], len(self.get_output("Data"))) == ("table-1", 11)

    def test_an_unknown_sample_is_reported(self):
        self.widget = self.create_widget(OWSamples, stored_settings={"sample": "later"})
        self.wait_for_task()
        assert "'later'" in self.get_error_text() and self.get_output("Data") is None
