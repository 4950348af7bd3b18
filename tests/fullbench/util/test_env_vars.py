"""Settings are read as people type them and save them, and a wrong one is refused without being repeated."""

from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured

from fullbench.util import env_vars

FIRST_KEY = "A" * 43 + "="
SECOND_KEY = "B" * 42 + "A="


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", [", ", "\n", ",\r\n"])
def test_a_list_is_read_from_a_file_as_people_save_it(monkeypatch, tmp_path, encoding, separator):
    (tmp_path / "keys").write_bytes(f"{FIRST_KEY}{separator}{SECOND_KEY}\r\n".encode(encoding))
    monkeypatch.setenv("SOME_KEYS_FILE", str(tmp_path / "keys"))
    assert env_vars.items("SOME_KEYS") == [FIRST_KEY, SECOND_KEY]


@pytest.mark.parametrize(
    ("content", "read", "cause"),
    [
        ("SECRET".encode("utf-16-le"), env_vars.text, "is not UTF-8 text"),
        ("SECRET".encode("utf-16-be"), env_vars.text, "is not UTF-8 text"),
        ("SECRET".encode("utf-32"), env_vars.text, "is not UTF-8 text"),
        (b"SECRET\0", env_vars.text, "holds a NUL"),
        (b"SECRET\xff", env_vars.text, "is not UTF-8 text"),
        (None, env_vars.text, "Is a directory"),
        (b"# SECRET\r\n", env_vars.text, "more than comments"),
        (b"#SECRET", env_vars.items, "more than comments"),
        (b" \r\n", env_vars.text, "is empty"),
        (b"SECRET\nSECRET\n", env_vars.text, "several lines"),
        (b"SECRET", partial(env_vars.integer, default=1), "must be a whole number"),
        (b"9" * 5000, partial(env_vars.integer, default=1), "must be a whole number"),
        (b"SECRET", lambda name: env_vars.choice(name, "a", "b"), "must be a or b"),
        (b"SECRET", env_vars.boolean, "must be on or off"),
        (b"SECRET", env_vars.origin, "must look like"),
        (b" , ", env_vars.key_list, "only commas"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_by_its_cause_and_not_repeated(monkeypatch, tmp_path, content, read, cause):
    path = tmp_path / "f"
    if content is None:
        path.mkdir()
    else:
        path.write_bytes(content)
    monkeypatch.setenv("SOME_FILE", str(path))
    with pytest.raises(ImproperlyConfigured, match=cause) as raised:
        read("SOME")
    message = str(raised.value).replace(str(tmp_path), "")
    assert "SOME_FILE" in message
    assert "secret" not in message.lower()


@pytest.mark.parametrize(
    ("content", "read", "expected"),
    [
        ("# Made in May, by hand\r#\r\n#new\na#secret\r\n  ## The end", env_vars.text, "a#secret"),
        ("#a-secret\n", env_vars.text, "#a-secret"),
        ("A" * 64 + "\nBB==\n", env_vars.text, "A" * 64 + "\nBB=="),
        ("#old keys\na#b # retired in May, drop in June\rc, d\t#e", env_vars.items, ["a#b", "c", "d"]),
    ],
)
def test_comments_in_a_file_are_left_out(monkeypatch, tmp_path, content, read, expected):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SOME_FILE", '"~/f"')
    (tmp_path / "f").write_bytes(content.encode())
    assert read("SOME") == expected


def test_a_variable_overrides_its_file_which_is_then_reported_as_unused(monkeypatch, tmp_path):
    (tmp_path / "f").write_text("from the file")
    monkeypatch.setenv("SOME_FILE", str(tmp_path / "f"))
    monkeypatch.setenv("SOME", "from the variable")
    assert env_vars.text("SOME") == "from the variable"
    assert "SOME_FILE" in env_vars.unused_variables()


def test_quotes_that_no_shell_removed_are_dropped_except_from_text(monkeypatch):
    monkeypatch.setenv("SOME", "'4'")
    assert env_vars.integer("SOME", 1) == 4
    assert env_vars.text("SOME") == "'4'"
    monkeypatch.setenv("SOME", '"postgres://u:p@h/db"')
    assert env_vars.database_url("SOME")["NAME"] == "db"


@pytest.mark.parametrize("secret", ["$HOME", "$$", r"\$HOME", r"a\\$b$"])
def test_a_dollar_sign_in_a_secret_names_no_other_variable(monkeypatch, secret):
    monkeypatch.setenv("SOME", secret)
    assert env_vars.text("SOME") == secret
    assert env_vars.items("SOME") == [secret]


@pytest.mark.parametrize(("typed", "expected"), [("On", True), ("1", True), ("no", False), ("0", False), (" ", True)])
def test_a_boolean_takes_synonyms_and_a_blank_one_its_default(monkeypatch, typed, expected):
    monkeypatch.setenv("SOME", typed)
    assert env_vars.boolean("SOME", default=True) is expected


@pytest.mark.parametrize("url", ["//u:ab/SECRET@h/db", "//u:12/SECRET@h/db", "//u:SECRET@h:54x/db", "//u:SECRET@h"])
def test_a_mistyped_url_is_refused_without_its_password(monkeypatch, url):
    monkeypatch.setenv("A_URL", f"postgres:{url}")
    with pytest.raises(ImproperlyConfigured, match="A_URL must look like postgres://USER:PASSWORD@HOST") as raised:
        env_vars.database_url("A_URL")
    assert "SECRET" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_slash_in_a_password_can_be_escaped(monkeypatch):
    monkeypatch.setenv("A_URL", "postgres://u:ab%2FSECRET@h/db")
    assert env_vars.database_url("A_URL")["PASSWORD"] == "ab/SECRET"


def test_an_origin_is_normalized(monkeypatch):
    monkeypatch.setenv("AN_ORIGIN", " HTTPS://A.example:8443/")
    assert env_vars.origin("AN_ORIGIN") == "https://a.example:8443"


@pytest.mark.parametrize(
    "typed", ["a.example", "https://a.example # ours", "https://a.example/b", "https://a,https://b"]
)
def test_an_origin_is_only_a_scheme_and_a_host(monkeypatch, typed):
    monkeypatch.setenv("AN_ORIGIN", typed)
    with pytest.raises(ImproperlyConfigured, match="AN_ORIGIN must look like"):
        env_vars.origin("AN_ORIGIN")
