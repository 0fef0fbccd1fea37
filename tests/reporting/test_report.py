import csv
import html
import os
import random
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from pqshake import software
from pqshake.common.errors import InputError, RunError
from pqshake.importing import import_files
from pqshake.reporting import render as report
from pqshake.store import results
from runs import ROOT, environment, pqshake

TIMINGS = ROOT.parent / "shared/data/tls-quic-timings"
MARKUP = "=<b>é</b> `r 1+1` \\input{x} 5% [bold]"
TITLE = f'{MARKUP} src="data:,quantiles"'  # which ends like the place of a figure


def table(folder, name):
    with (folder / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def small_results(folder, *settings):
    rng = random.Random(1)
    source = folder.parent / f"{folder.name}.csv"
    with source.open("w", encoding="utf-8") as file:
        arms = [("x25519", 10), (MARKUP, 30)] * 80
        rows = [(group, rng.gauss(ms, 0.1), "ok") for group, ms in [*arms, arms[0]]]
        header = ("group", "handshake_ms", "status")
        csv.writer(file).writerows([header, *rows, (MARKUP, "", "timeout")])
    results.write_results(folder, *import_files([source], settings))
    return folder


def template(folder, code):
    (folder / "own.Rmd").write_text(f"```{{r}}\n{code}\n```\n")
    return folder / "own.Rmd"


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """One report: on one core, from an awkward path, in another locale, after a spreadsheet."""
    folder = small_results(
        tmp_path_factory.mktemp("report") / "mes résultats 5%d", f"title={TITLE}"
    )
    with (folder / "trials.csv").open(encoding="utf-8") as file:
        rows = [[re.sub(r"(\d)\.(\d)", r"\1,\2", cell) for cell in row] for row in csv.reader(file)]
    with (folder / "trials.csv").open("w", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *reversed(rows[1:])])
    one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    locale = {"LC_ALL": "de_DE.ISO-8859-1", "PYTHONUTF8": "1"}
    done = pqshake("report", folder, prefix=one_core, env=locale)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_the_terminal_gives_the_answer_the_table_and_the_path(rendered):
    folder, printed = rendered
    assert re.search(r"X25519 takes +10\.0 .*\n=<b>.* \+20\* \[20, 20\]", printed)
    answer = f"{MARKUP} adds 20 ms [20, 20] to X25519's median handshake time of 10.0 ms."
    assert " ".join(printed.split()).startswith(answer)
    assert "unpaired" in printed
    assert printed.rstrip().endswith(str(folder / "report.html"))


def test_the_page_is_self_contained_and_opens_with_the_answer(rendered):
    page = (rendered[0] / "report.html").read_text(encoding="utf-8")
    assert page.index("adds 20 ms") < page.index("<table") < page.index("<img")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "<pre" not in page


def test_every_figure_and_table_is_a_file_in_both_formats(rendered):
    folder = rendered[0]
    page = (folder / "report.html").read_text(encoding="utf-8")
    named = re.findall(r"<code>((?:figures|tables)/[\w-]+)\.\w+</code>", page)
    assert {"figures/quantiles", "tables/summary", "tables/classic"} <= set(named)
    for stem in named:
        for suffix in (".pdf", ".png") if stem.startswith("figures") else (".csv", ".tex"):
            assert (folder / f"{stem}{suffix}").stat().st_size > 0
    assert [row["timeouts"] for row in table(folder, "summary")] == ["0", "1"]


def test_users_text_stays_text_in_html_latex_and_csv(rendered):
    folder = rendered[0]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    for element in ("title", "h1"):
        assert html.unescape(re.search(f"<{element}>(.*?)</", page, re.S)[1]) == TITLE
    latex = (folder / "tables/summary.tex").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} 5\%" in latex
    assert table(folder, "summary")[1]["group"] == f"'{MARKUP}"


def test_figures_drawn_beside_the_page_give_the_page_that_one_process_gives(
    rendered, tmp_path, monkeypatch
):
    monkeypatch.setattr(report.os, "sched_getaffinity", lambda _: {0, 1, 2})
    page = report.render([rendered[0]], out=tmp_path).read_text("utf-8")
    assert page == (rendered[0] / "report.html").read_text("utf-8")
    assert page.count('src="data:image/png') == len(list(tmp_path.glob("figures/*.pdf"))) > 2


def test_an_own_template_replaces_the_stale_files_of_the_report_and_no_others(rendered, tmp_path):
    out = shutil.copytree(rendered[0], tmp_path / "out")
    (out / "figures/mine.png").write_text("mine")
    (tmp_path / "beside.txt").write_text("found beside the template\n")
    code = (
        'show_table(data.frame(a = readLines("beside.txt"), n = analysis$summary$n), "own", "Own")'
    )
    page = report.render([out], template=template(tmp_path, code))
    assert "found beside the template" in page.read_text(encoding="utf-8")
    assert [row["n"] for row in table(out, "own")] == ["81", "81"]
    assert [path.name for path in (out / "figures").iterdir()] == ["mine.png"]


def test_a_broken_template_is_bad_input_and_spoils_nothing(rendered, tmp_path):
    before = (rendered[0] / "report.html").read_bytes()
    with pytest.raises(InputError, match=r"own.Rmd did not render.*no such luck"):
        report.render([rendered[0]], template=template(tmp_path, 'stop("no such luck")'))
    assert (rendered[0] / "report.html").read_bytes() == before


def test_when_r_breaks_the_message_says_how_to_render_again(rendered, tmp_path, monkeypatch):
    (tmp_path / "render.R").write_text('stop("out of luck")')
    monkeypatch.setattr(report, "resource", lambda name: tmp_path)
    with pytest.raises(RunError, match=r"(?s)out of luck.*data is safe.*pqshake report '"):
        report.render([rendered[0]])


def test_what_is_no_results_directory_is_bad_input(rendered, tmp_path):
    with pytest.raises(InputError, match=r"has no run\.json"):
        report.render([tmp_path])
    with pytest.raises(InputError, match="named twice"):
        report.render([rendered[0], rendered[0]])
    with pytest.raises(InputError, match="is a file"):
        report.render([rendered[0]], rendered[0] / "run.json" / "below")
    run = {"source": "run", "name": "empty", "title": "Empty", "design": {}, "complete": False}
    results.write_results(tmp_path, run, [])
    with pytest.raises(InputError, match=r"holds no (samples|trials)"):
        report.render([tmp_path])


def test_the_r_functions_load_in_a_session_from_the_path_that_help_gives(rendered, tmp_path):
    loader = pqshake("report", "--help").stdout.splitlines()[-1].strip()
    code = 'source(Sys.getenv("LOADER")); cat(nrow(read_results(example_results())$cells))'
    done = subprocess.run(
        [software.ensure(["report"]).tool("Rscript"), "-e", code],
        env=environment(LOADER=loader),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == "9"


@pytest.mark.parametrize("under_nix", [False, True])
def test_the_users_own_r_library_shadows_nothing(tmp_path, monkeypatch, under_nix):
    """It holds a jsonlite that cannot be loaded, as one that was built for another R."""
    rscript = software.ensure(["report"]).tool("Rscript")
    ask = [rscript, "-e", 'cat(find.package("jsonlite"))']
    library = tmp_path / "library"
    shutil.copytree(subprocess.check_output(ask, text=True), library / "jsonlite")
    (library / "jsonlite/R/jsonlite").write_text('stop("built for another R")')
    (tmp_path / "Renviron").write_text(f"R_LIBS={library}\nMINE=yes\n")
    monkeypatch.setenv("R_LIBS_USER", str(library))
    monkeypatch.setenv("R_ENVIRON_USER", str(tmp_path / "Renviron"))
    monkeypatch.setattr(report, "nix", SimpleNamespace(in_use=lambda: under_nix))
    code = f'stopifnot(any(.libPaths() == "{library}") == {str(not under_nix).upper()})'
    folder = small_results(tmp_path / "results")
    assert report.render([folder], template=template(tmp_path, code)).exists()


def test_a_timeline_is_drawn_beside_its_packets(tmp_path):
    packets = tmp_path / "trial-7.csv"
    packets.write_text("sent_ms,arrived_ms,direction,bytes,label,fate\n0,,up,74,SYN,lost\n")
    figure = report.timeline_figure(packets, MARKUP, tmp_path / "trial-7")
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not TIMINGS.is_dir(), reason=f"the published timings are not in {TIMINGS}")
def test_the_published_statistics_come_out_of_import_and_report(tmp_path):
    folders = []
    for protocol in ("tls", "quic"):
        for delay in (0, 1, 5, 10, 20):
            source = TIMINGS / f"ed25519_{protocol}_{f'delay{delay}' if delay else 'ideal'}.csv"
            settings = [f"protocol={protocol}", "signature=ed25519", f"network.delay={delay}ms"]
            folders.append(tmp_path / source.stem)
            results.write_results(folders[-1], *import_files([source], settings))
    out = report.render(folders, tmp_path / "out").parent

    def only(name, column, **wanted):
        (row,) = (row for row in table(out, name) if row.items() >= wanted.items())
        return float(row[column])

    with (TIMINGS / "expected.csv").open() as file:
        expected = list(csv.DictReader(file))
    assert len(expected) > 100
    for row in expected:
        cell = {"protocol": row["proto"], "delay_ms": row["cond"].lstrip("idealy") or "0"}
        group = row["kem"].replace("P-256", "secp256r1")
        if row["metric"] == "levene_p":
            found = only("levene", "levene_p", **cell)
        elif row["metric"] == "delay_slope":
            found = only("slopes", "mean_slope", protocol=row["proto"], group=group)
        else:
            found = only("classic", row["metric"].replace("mean", "mean_ms"), group=group, **cell)
        assert found == pytest.approx(float(row["recomputed"]), rel=1e-6, abs=0), row
