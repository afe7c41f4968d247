"""Tables that are safe to paste."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import run, write_pictures
from PIL import Image

import ssrt

AWKWARD = ["[12] Wang", "*ours", "<b> ~~x~~ $y$ &amp; a|b", '50% -- "a_b" #1 {^} \\ `c`']


@pytest.fixture
def results(cli):
    """A data set of two scenes, and bicubic's results in `full`."""
    write_pictures(Path("set"), *(f"{name}_{eye}.png" for name in "ab" for eye in "LR"), size=(24, 80))
    assert cli("eval", "set", "--model=bicubic", "--save=full").code == 0
    return Path("full")


def rows_of(result):
    return {row[0]: row[1:] for row in csv.reader(result.out.splitlines())}


def test_a_method_that_lacks_a_scene_is_left_blank_and_named(cli, results):
    shutil.rmtree(shutil.copytree(results, "partial") + "/b")
    command = ["eval", "set", "--results=full", "--results=partial", "--format"]
    rows = rows_of(cli(*command, "csv"))
    assert rows["partial"][:4] == ["-"] * 4
    assert float(rows["full"][0]) > 0
    for style in ("text", "markdown", "latex", "csv"):
        assert "Blank: partial has only 1 of 2 scenes of set." in cli(*command, style).out
    assert "mean of 1 of 2 scenes" in cli("eval", "set", "--results=partial").out


def test_a_scene_that_no_method_has_is_noted(cli, results):
    Path("set/b_L.png").write_bytes(b"")
    table = cli("eval", "set", "--model=bicubic", "--results=full").out
    assert "set: 1 of 2 scenes could be scored." in table
    assert "Blank" not in table


def test_rows_have_their_labels_and_facts_and_the_best_is_bold(cli, results):
    Image.new("RGB", (80, 24)).save("full/a/hr0.png")
    command = ["eval", "set", "--model=fast", "--results=full", "--metrics=disparity", "--precision=fp32"]
    command += ["--label=Ours", "--label=Theirs", "--search=1", "--format"]
    rows = rows_of(cli(*command, "csv"))
    parameters = sum(each.numel() for each in ssrt.load_weights("fast").parameters())
    assert rows["Ours"][5:8] == [f"{parameters:,}", "fp32", "1"]
    assert "first 64 columns" in rows["Theirs"][-1]
    markdown, latex = (cli(*command, style).out for style in ("markdown", "latex"))
    assert f"| Ours | **{rows['Ours'][0]}** |" in markdown
    assert f"| Theirs | {rows['Theirs'][0]} |" in markdown
    assert rf"Ours & \textbf{{{rows['Ours'][0]}}}" in latex
    assert cli(*command[:-3], "--label=Ours").code == 2


def awkward_table(cli, results, style):
    folders = [f"--results={shutil.copytree(results, str(number))}" for number in range(len(AWKWARD))]
    return cli("eval", "set", *folders, *(f"--label={name}" for name in AWKWARD), "--format", style).out


def test_names_stay_text_in_markdown(cli, results):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    table = awkward_table(cli, results, "markdown")
    cells = [token.children for token in parser.parse(table) if token.type == "inline"]
    assert set(AWKWARD) <= {parts[0].content for parts in cells if len(parts) == 1}
    assert r"\$y\$" in table


def test_names_stay_text_in_latex(cli, results):
    table = awkward_table(cli, results, "latex")
    assert "\n{[}12{]} Wang &" in table
    assert "\n{*}ours &" in table
    assert r"\textless{}b\textgreater{}" in table
    if not shutil.which("pdflatex"):
        pytest.skip("compiling the table needs pdflatex")
    Path("table.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}")
    run("pdflatex", "-halt-on-error", "-no-shell-escape", "table.tex")


@pytest.mark.parametrize(
    "layout", ["{}_L.png {}_R.png", "x4/{}/im0.png x4/{}/im1.png", "left/{}.png right/{}.png"]
)
def test_results_may_be_laid_out_like_any_data_set(cli, results, layout):
    for scene in "ab":
        for eye, name in enumerate(layout.split()):
            (path := Path("other", name.format(scene))).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(results / scene / f"hr{eye}.png", path)
    ours, other = json.loads(cli("eval", "set", "--results=full", "--results=other", "--json").out)["results"]
    assert other["scenes"] == ours["scenes"]


def test_two_results_for_one_scene_are_not_chosen_between(cli, results):
    for name in ("x2", "x4"):
        shutil.copytree(results, f"other/{name}")
    assert "either may be the result for a" in cli("eval", "set", "--results=other").err
