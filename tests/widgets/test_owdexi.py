import math
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from Orange.classification import MajorityLearner
from Orange.data import DiscreteVariable, Table
from orangewidget.tests.utils import simulate

from orangecontrib.hint.dexi import read_dexi
from orangecontrib.hint.samples import load_housing_model
from orangecontrib.hint.transform import HierarchyTransform
from orangecontrib.hint.widgets.owdeximodel import OWDexiModel
from orangecontrib.hint.widgets.owsavedexi import OWSaveDexi
from tests.dexi.dexi_files import build_attribute_xml, build_dexi_xml
from tests.engine.model.random_hierarchies import make_random_hierarchy
from tests.loans import make_loan_model_and_data
from tests.widgets.helpers import HintWidgetTest


class TestDexiModel(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWDexiModel)
        self.directory = Path(self.enterContext(TemporaryDirectory()))

    def open_model(self, *roots):
        path = self.directory / "model.dxi"
        path.write_text(build_dexi_xml(*roots))
        self.widget.open_file(str(path))
        self.wait_for_task()

    def test_starts_with_the_housing_model(self):
        self.widget.controls.noise_percent.setValue(50)
        self.wait_for_task()
        data, model = self.get_output("Data"), self.get_output("Model")
        assert len(data) == 1000 and 0.4 < (model(data) != data.Y).mean() < 0.5
        assert self.get_output("Alternatives") is None and "stand-in" in self.get_report_html()

    def test_another_root_can_be_selected_when_one_is_invalid(self):
        valid_root = build_attribute_xml("&lt;b&gt;", "10", build_attribute_xml("x", extra="<OPTION>1</OPTION>"))
        self.open_model(
            valid_root, build_attribute_xml("faulty", "0007", build_attribute_xml("y"), build_attribute_xml("z"))
        )
        assert "The rule of 'faulty'" in self.get_error_text() and self.get_output("Model") is None
        assert not self.widget.root_box.isHidden()
        simulate.combobox_activate_index(self.widget.root_combo, 0)
        self.wait_for_task()
        assert (self.get_error_text(), self.get_output("Data").Y.tolist()) == ("", [1, 0])
        assert len(self.get_output("Alternatives")) == 1 and "&lt;b&gt;" in self.get_report_html()

    def test_a_malformed_file_clears_the_outputs(self):
        self.wait_for_task()
        self.open_model("<ATTRIBUTE>")
        assert "damaged" in self.get_error_text() and self.get_output("Data") is self.get_output("Model") is None

    def test_an_oversized_input_space_is_rejected_but_the_model_is_sent(self):
        self.widget.extent = "whole"
        chain = build_attribute_xml("x")
        for level in range(70):
            chain = build_attribute_xml(f"c{level}", "0110", chain, build_attribute_xml(f"x{level}"))
        self.open_model(chain)
        assert "smaller sample" in self.get_error_text()
        assert self.get_output("Model") and self.get_output("Data") is None
        simulate.combobox_activate_index(self.widget.controls.extent, 0)
        self.wait_for_task()
        assert (self.get_output("Data").X.sum(axis=1) % 2 == self.get_output("Data").Y).all()

    def test_the_path_is_resolved_relative_to_the_workflow(self):
        with patch.object(OWDexiModel, "workflowEnv", lambda _: {"basedir": str(self.directory)}):
            self.open_model(build_attribute_xml("top", "10", build_attribute_xml("x")))
            settings = self.widget.settingsHandler.pack_data(self.widget)
            new_directory = Path(self.enterContext(TemporaryDirectory()))
            (self.directory / "model.dxi").rename(new_directory / "model.dxi")
            self.directory = new_directory
            self.widget = self.create_widget(OWDexiModel, stored_settings=settings)
        self.wait_for_task()
        assert self.get_output("Model").hierarchy.root.name == "top"


class TestSaveDexi(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWSaveDexi)
        self.path = Path(self.enterContext(TemporaryDirectory())) / "saved.dxi"
        self.widget.filename = str(self.path)
        self.model = load_housing_model()

    def send_hierarchy(self, value):
        self.send_signal("Hierarchy", value)
        self.wait_for_task()

    def test_saves_only_when_asked(self):
        self.send_hierarchy(self.model)
        assert not self.path.exists() and not self.widget.Information.active
        self.widget.bt_save.click()
        assert read_dexi(self.path).hierarchy == self.model.hierarchy and "Saved" in self.get_report_html()

    def test_autosave_writes_a_hierarchy_and_never_a_stale_one(self):
        self.widget.auto_save = True
        self.send_hierarchy(self.model.transform)
        assert read_dexi(self.path).hierarchy == self.model.hierarchy
        self.path.unlink()
        self.send_hierarchy(MajorityLearner()(Table("iris")))
        self.widget.save_file()
        assert "Only a hierarchy" in self.get_error_text() and not self.path.exists()

    def test_the_status_reports_that_a_sparse_table_is_expanded(self):
        hierarchy = make_random_hierarchy(3, sparse=True)
        self.send_hierarchy(
            HierarchyTransform(hierarchy, [DiscreteVariable(f.name, f.values) for f in hierarchy.features])
        )
        expected_text = f"'{hierarchy.root.name}' gets all {math.prod(hierarchy.root.table.shape)} "
        assert expected_text in self.widget.status_label.text()

    def test_the_status_reports_the_fraction_of_changed_scorecard_decisions(self):
        model, data = make_loan_model_and_data("softmax")
        self.send_hierarchy(model)
        assert "rows drawn at random" in self.widget.status_label.text()
        self.send_signal("Data", data)
        self.wait_for_task()
        self.widget.save_file()
        changed_fraction = (read_dexi(self.path)(data) != model(data)).mean()
        percent_text = f"{changed_fraction:.2%}" if changed_fraction else "none"
        assert f"changes {percent_text} of the decisions on the 300 rows" in self.get_report_html()

    def test_a_failed_save_is_shown(self):
        self.widget.filename = str(self.path / "nowhere.dxi")
        self.send_hierarchy(self.model)
        self.widget.save_file()
        assert "nowhere.dxi" in self.get_error_text() and "Not saved" in self.widget.status_label.text()
