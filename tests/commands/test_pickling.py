import pickle

import pytest

from pifa.render import CHART_SUFFIXES, EXPORT_SUFFIXES
from tests.laws.test_privacy import SCENARIOS_BY_COMMAND


@pytest.mark.parametrize("command", SCENARIOS_BY_COMMAND)
def test_result_is_picklable_after_every_output(command, monkeypatch):
    monkeypatch.setattr("vl_convert.vegalite_to_svg", lambda specification, **_: "<svg></svg>")
    result = SCENARIOS_BY_COMMAND[command][0]()
    suffixes = [suffix for suffix in EXPORT_SUFFIXES if suffix not in CHART_SUFFIXES]
    if result.charts():
        suffixes.append(".svg")
    for no_text in (False, True):
        result.write_report("report.html", no_text=no_text)
        for suffix in suffixes:
            result.export(f"export{suffix}", no_text=no_text)
    expected_outputs = (repr(result), result._repr_html_(), result.to_json())
    restored = pickle.loads(pickle.dumps(result))
    assert (repr(restored), restored._repr_html_(), restored.to_json()) == expected_outputs
    [expected_path], [actual_path] = result.export("a.md", no_text=True), restored.export("b.md", no_text=True)
    assert actual_path.read_text() == expected_path.read_text()
