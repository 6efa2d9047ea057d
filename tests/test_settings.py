import pytest

from nextevent.errors import SettingsError
from nextevent.settings.loading import load_settings


def test_flags_win_then_the_environment_then_the_file(tmp_path, monkeypatch):
    config = tmp_path / "nextevent.toml"
    config.write_text("k = 1\ntheta = 1\ntop = 1\nmax-history = 1\n")
    monkeypatch.setenv("NEXTEVENT_K", "2")
    monkeypatch.setenv("NEXTEVENT_THETA", "2")
    monkeypatch.setenv("NEXTEVENT_EVENTS_TOPIC", "adds, closes")
    loaded = load_settings({"k": "3"}, config=config, environment=True)
    assert (
        loaded.ranking.k,
        loaded.ranking.theta,
        loaded.ranking.top,
        loaded.limits.max_history,
    ) == (3, 2, 1, 1)
    assert loaded.kafka.events_topic == ("adds", "closes")


@pytest.mark.parametrize(
    ("name", "value", "cure"),
    [
        ("k", -1, "a number from 0"),
        ("k", "nan", "a number from 0"),
        ("top", 0, "from 1 to 1000"),
        ("model", "best", "one of sequential, adjusted-confidence"),
        ("forget_after", "soon", "such as 30s"),
        ("thetta", 1, "Did you mean theta"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cure(name, value, cure):
    with pytest.raises(SettingsError, match=f"{name}.*{cure}"):
        load_settings({name: value})


def test_an_error_names_where_the_value_came_from(tmp_path, monkeypatch):
    config = tmp_path / "nextevent.toml"
    config.write_text("top = 'many'")
    with pytest.raises(SettingsError, match=r"nextevent\.toml: top cannot be 'many'"):
        load_settings({}, config=config)
    monkeypatch.setenv("NEXTEVENT_TOP", "0")
    with pytest.raises(SettingsError, match="NEXTEVENT_TOP cannot be '0'"):
        load_settings({}, environment=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("k = " + "[" * 5_000, "nested too deeply"),
        ("k = " + "9" * 5_000, "too many digits"),
        ("model = 0x" + "f" * 5_000, "too many digits"),
    ],
    ids=["arrays", "decimal", "hexadecimal"],
)
def test_a_value_past_the_limits_of_python_is_refused_by_name(tmp_path, line, cause):
    config = tmp_path / "nextevent.toml"
    config.write_text(line)
    with pytest.raises(SettingsError, match=rf"nextevent\.toml: .* {cause}"):
        load_settings({}, config=config)
