"""`report --save-config` writes what it recommends, and every runtime starts from that file."""

import random
import shlex
import stat
import tomllib

import pytest

from tests.support import clinics
from tests.support.commands import write_events
from tests.support.events import DAY, shop_for
from tests.support.report_page import Page
from tests.support.server import Client

PAIRS = ("salsa", "chips"), ("ham", "eggs"), ("gin", "ice"), ("tea", "jam")
SECRET = "hunter2"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """An item brings its partner, so a model that reads the cart beats one that does not."""
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    orders = [shop_for(draw.choice(PAIRS), f"b{n}", f"s{n % 60}", time=n * DAY) for n in range(240)]
    return write_events(tmp_path / "shop.jsonl", [event for order in orders for event in order])


def saved(nextevent, path, *arguments):
    """The settings in the file, and the accuracy that the report found."""
    reported = nextevent.json("report", *arguments, "--warm-up", 0, "--save-config", path)
    return tomllib.loads(path.read_text()), reported["accuracy"]


def test_every_runtime_runs_the_model_that_won(nextevent, shop, tmp_path, servers, cluster):
    path = tmp_path / "shop.toml"
    values, accuracy = saved(nextevent, path, shop, "--model", "support", "--top", 2)
    winner = max(("sequential", "blend"), key=lambda name: accuracy[name]["avg_correct"])
    assert values == {"model": winner, "top": 2}

    replayed = nextevent.json("replay", shop, "--config", path)
    assert replayed["model"] == f"{winner} top=2"
    assert replayed["accuracy"]["main"]["avg_correct"] == accuracy[winner]["avg_correct"]
    for process in (servers.start("--config", path), *cluster.start_ready("a", "--config", path)):
        assert Client(process.port).recommend(subject="ann")["model"] == f"{winner} top=2"


@pytest.mark.parametrize("unit", [("--horizon", "90d"), ("--visits",)])
def test_a_clinics_file_gives_the_figures_of_its_report(nextevent, tmp_path, unit):
    path = tmp_path / "clinic.toml"
    patients = clinics.exported(clinics.native, tmp_path / "export", clinics.cohort(40))
    flags = "--profile", "clinical", "--min-subjects", 7, *unit
    values, accuracy = saved(nextevent, path, patients, *flags)
    assert (values["profile"], values["min_subjects"]) == ("clinical", 7)
    replayed = nextevent.json("replay", patients, "--config", path)["accuracy"]["main"]
    reported = accuracy.get(values["model"], accuracy["main"])
    assert (replayed["steps"], replayed["hit_rate"]) == (reported["steps"], reported["hit_rate"])


def test_a_rival_goes_without_what_it_cannot_use_but_never_without_a_veto(
    nextevent, shop, tmp_path
):
    path = tmp_path / "shop.toml"
    # With no prior, a shopper's first order of a pair cannot be foretold.
    weak = shop, "--prior", "none", "--k", "auto", "--directed"
    values, accuracy = saved(nextevent, path, *weak)
    assert values["model"] != "adjusted-confidence" and "directed" not in values
    replayed = nextevent.json("replay", shop, "--config", path)["accuracy"]["main"]
    assert replayed["avg_correct"] == accuracy[values["model"]]["avg_correct"]

    values, _ = saved(nextevent, path, *weak, "--veto", "gin")
    assert (values["model"], values["veto"]) == ("adjusted-confidence", ["gin"])


def test_it_keeps_the_guards_and_no_login_and_says_how_to_start(
    nextevent, shop, tmp_path, monkeypatch
):
    (tmp_path / "items.csv").write_text("item,name\ngin,Dry gin\nham,Ham\n")
    (tmp_path / "given.toml").write_text(
        f'catalogue = "items.csv"\nblock = ["gin"]\nformat = "native"\nsasl_username = "{SECRET}"\n'
        f'schema_registry = "https://ann:{SECRET}@registry.example"\n'
    )
    monkeypatch.setenv("NEXTEVENT_SASL_PASSWORD", SECRET)
    monkeypatch.setenv("NEXTEVENT_SENSITIVE", "ham")
    path = tmp_path / "Zebediah's shop.toml"
    printed = nextevent("report", shop, "--config", "given.toml", "--save-config", path).out
    values = tomllib.loads(path.read_text())
    assert values.pop("model") in printed
    assert values == {
        "catalogue": str(tmp_path / "items.csv"),
        "block": ["gin"],
        "sensitive": ["ham"],
    }
    assert SECRET not in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600
    page = Page(tmp_path / "report.html").text
    assert "serve --state state --config SAVED" in page and "Zebediah" not in page

    load, serve = (shlex.split(line)[1:] for line in printed.splitlines()[-2:])
    assert serve == ["serve", "--state", "state", "--config", str(path)] and "native" in load
    assert nextevent(*(shop if word == "FILE" else word for word in load)).status == 0
    assert '"gin"' in nextevent("settings", "--state", "state").out


def test_only_an_unedited_file_of_a_report_is_replaced(nextevent, shop, tmp_path, monkeypatch):
    path = tmp_path / "shop.toml"
    saved(nextevent, path, shop, "--top", 2)
    assert saved(nextevent, path, shop, "--top", 3)[0]["top"] == 3
    (edited := tmp_path / "edited.toml").write_text(path.read_text() + 'broker = "kafka:9092"\n')
    (tmp_path / "own.toml").write_text("top = 4\n")
    (tmp_path / "folder").mkdir()
    before = {each: each.read_bytes() for each in tmp_path.iterdir() if each.is_file()}

    monkeypatch.setattr("nextevent.report.survey.Survey.of", lambda _: pytest.fail("It began."))
    for flags, cause in [
        ([edited], "no report wrote"),
        (["own.toml"], "no report wrote"),
        ([shop], "one of the files to be read"),
        ([path, "--config", path], "one of the files to be read"),
        (["new", "--out", tmp_path / "new"], "to be the page"),
        (["missing/shop.toml"], "No such file"),
        (["folder"], "Is a directory"),
    ]:
        assert cause in nextevent.refusal("report", shop, "--save-config", *flags)
    assert {each: each.read_bytes() for each in tmp_path.iterdir() if each.is_file()} == before
