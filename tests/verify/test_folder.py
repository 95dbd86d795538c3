import pytest

from tests.support.samples import folder
from verify.suite.folder import BadFolder, read_folder
from verify.suite.starter import starter_suite
from verify.suite.table import Unreadable, read_column


@pytest.mark.parametrize(
    "table",
    [
        pytest.param("day,flow\n1,1.5\n2,\n3,-1200\n", id="clean"),
        pytest.param("day;flow\r\n1;1,5\r\n2;\r\n3;-1.200\r\n", id="semicolons and decimal commas"),
        pytest.param("day\tflow\r1\t1.5\r2\tNA\r3\t\u22121 200\r", id="tabs"),
        pytest.param('"Day", " FLOW "\n1, "1.5"\n2, n/a\n3, "-1,200.0"\n', id="quotes, spaces and case"),
        pytest.param(
            "Flow\nat the weir, daily\n\nday,flow\n1,1.5\n\n,\n2,\n3,-1200\n\nTotal,9\n", id="title"
        ),
        pytest.param("flow\n1,5\nNaN\n-1200\n", id="one column"),
        pytest.param("day,flow\n0,\n1,1.5\nday,flow\n2\n3,-1.2e3\n4,\n", id="ragged"),
        pytest.param("day,flow\n2020-02-01,-1200\n2020-01-31,\n2019-12-30,1.5\n", id="newest first"),
        pytest.param("day,flow\n1/2/2020,-1200\n31/1/2020,\n30/1/2020,1.5\n", id="newest first, day first"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table):
    assert read_column(table, "flow") == [1.5, None, -1200]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("day,level\n1,2\n", "no column is called 'flow'.*'day', 'level'"),
        ("day,flow\n1,2\n2,high\n", "line 3: 'high' is not a number"),
        ("day;flow\n1;1,234\n2;5,678\n", "line 2: '1,234' could have decimals or thousands"),
        ("day,flow\n1,2,5\n", "line 2 has more cells"),
        ("flow,Flow\n1,2\n", "two columns"),
        ("day,flow\n1,1e999\n", "too large"),
        ("day,flow\n", "no numbers"),
        ("", "no column"),
    ],
)
def test_a_table_that_cannot_be_read_for_certain_names_the_cause(table, cause):
    with pytest.raises(Unreadable, match=cause):
        read_column(table, "flow")


def test_a_new_folders_source_is_known_for_the_suites_own_series():
    tasks = {task.name: task for task in starter_suite()[0]}
    assert len(tasks) == 10
    for series in ("co2", "nile"):
        source = read_folder(folder(series=series)).task
        assert (source.data, source.draw) == (
            tasks[f"forecast-{series}"].data,
            tasks[f"forecast-{series}"].draw,
        )


def test_a_folder_saved_on_windows_reads_the_same():
    saved = {name.upper(): "\ufeff" + text.replace("\n", "\r\n") for name, text in folder().items()}
    assert read_folder(saved) == read_folder(folder())


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("update.toml", "needs", "neds", "update.toml: neds"),
        ("update.toml", '"forecast"', "forecast", "update.toml: .*line 2"),
        ("update.toml", "operator.py", "../operator.py", "operator.py is missing"),
        ("update.toml", "horizon = 6", "horizon = 900", "too short for a horizon of 900"),
        ("SKILL.md", "name: repair", "name: My Repair", "lower-case"),
        ("SKILL.md", "---", "", "must begin with"),
    ],
)
def test_a_faulty_folder_names_the_file_and_the_cause(name, old, new, cause):
    files = folder()
    with pytest.raises(BadFolder, match=cause):
        read_folder(files | {name: files[name].replace(old, new)})
