"""An operator's usual slips are found, and named."""

import json
import shutil
import socket

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import get_commands, load_command_class
from environ import Env

from fullbench.errors import Refusal
from fullbench.operations.doctor import deployment
from fullbench.util import env_vars
from tests.support.cli import Cli, eventually, first_json

NEW, NEWER = "A" * 43 + "=", "B" * 42 + "A="


def failing(cli, **env):
    findings = cli.json("doctor", "--deploy", status=1, **env)["findings"]
    return [each["name"] for each in findings if not each["ok"] and "." not in each["name"]]


def test_a_store_or_a_key_that_is_not_the_database_s_is_found(at):
    cli = at("published")
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    assert failing(cli) == []
    shutil.rmtree(cli.data / "files")
    with cli.background("web", "--port", 0, "--json") as process:
        ready = httpx.get(f"{first_json(process)['url']}/readyz", trust_env=False)
    assert (ready.status_code, ready.json()["checks"]["store"], process.returncode) == (503, False, 0)
    shutil.rmtree(cli.data / "secrets")
    assert failing(cli, FULLBENCH_ENCRYPTION_KEYS=NEW) == [
        "encryption key",
        "secret key",
        "signing key",
        "stored files",
    ]


def test_a_new_signing_key_in_the_environment_retires_the_old_at_rotate_key(at):
    cli = at("installed")
    cli.json("rotate-key", FULLBENCH_SIGNING_KEY=NEW)
    assert cli.refusal("rotate-key", FULLBENCH_SIGNING_KEY=NEW)["code"] == "key_in_environment"
    assert failing(cli, FULLBENCH_SIGNING_KEY=NEWER) == ["signing key"]
    rotated = cli.json("rotate-key", FULLBENCH_SIGNING_KEY=NEWER)
    assert sorted((key["key_id"] == rotated["key_id"], key["retired"]) for key in rotated["keys"]) == [
        (False, True),
        (True, False),
    ]
    assert [failing(cli, FULLBENCH_SIGNING_KEY=key) for key in (NEW, NEWER)] == [["signing key"], []]


@pytest.mark.parametrize(
    ("command", "name", "value", "which"),
    [("web --port 0", "SIGNING_KEY", NEW[:-2], ""), ("worker", "ENCRYPTION_KEYS", f"{NEW},{NEWER[1:]}", "Key 2 in ")],
)
def test_a_service_does_not_start_with_a_key_that_was_cut_short(at, command, name, value, which):
    with at("installed").background(*command.split(), "--json", **{f"FULLBENCH_{name}": value}) as process:
        refused = first_json(process)["error"]
        assert process.wait(60) == 1
    assert refused["message"] == f"{which}FULLBENCH_{name} is not 32 bytes in base64."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("between", [", ", "\n", ",\r\n"])
def test_a_list_is_read_from_a_file_as_people_save_it(monkeypatch, tmp_path, encoding, between):
    (tmp_path / "keys").write_bytes(f"{NEW}{between}{NEWER}\r\n".encode(encoding))
    monkeypatch.setenv("SOME_KEYS_FILE", str(tmp_path / "keys"))
    assert env_vars.items("SOME_KEYS") == [NEW, NEWER]


@pytest.mark.parametrize(
    ("content", "read", "why"),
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
        (b"SECRET", lambda name: env_vars.number(name, 1), "must be a whole number"),
        (b"9" * 5000, lambda name: env_vars.number(name, 1), "must be a whole number"),
        (b"SECRET", lambda name: env_vars.choice(name, "a", "b"), "must be a or b"),
        (b"SECRET", env_vars.switch, "must be on or off"),
        (b"SECRET", env_vars.origin, "must look like"),
        (b" , ", env_vars.keys, "only commas"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_by_its_cause_and_not_repeated(monkeypatch, tmp_path, content, read, why):
    (tmp_path / "f").mkdir() if content is None else (tmp_path / "f").write_bytes(content)
    monkeypatch.setenv("SOME_FILE", str(tmp_path / "f"))
    with pytest.raises(ImproperlyConfigured, match=why) as refused:
        read("SOME")
    said = str(refused.value).replace(str(tmp_path), "")
    assert ("SOME_FILE" in said, "secret" in said.lower()) == (True, False)


def test_comments_in_a_file_and_quotes_that_no_shell_took_off_are_left_out(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SOME_FILE", '"~/f"')
    for content, read, value in [
        ("# Made in May, by hand\r#\r\n#new\na#secret\r\n  ## The end", env_vars.text, "a#secret"),
        ("#a-secret\n", env_vars.text, "#a-secret"),
        ("A" * 64 + "\nBB==\n", env_vars.text, "A" * 64 + "\nBB=="),
        ("#old keys\na#b # retired in May, drop in June\rc, d\t#e", env_vars.items, ["a#b", "c", "d"]),
    ]:
        (tmp_path / "f").write_bytes(content.encode())
        assert read("SOME") == value
    monkeypatch.setenv("SOME", "'4'")
    assert "SOME_FILE" in env_vars.unused()
    assert (env_vars.number("SOME", 1), env_vars.text("SOME")) == (4, "'4'")
    monkeypatch.setenv("SOME", '"postgres://u:p@h/db"')
    assert env_vars.service("SOME", "postgres", Env.db_url_config, "NAME", "this")["NAME"] == "db"


def test_each_malformed_key_is_named_by_the_variable_that_gave_it(monkeypatch, settings):
    settings.SIGNING_KEY, settings.ENCRYPTION_KEYS = NEW[1:], [NEW[1:], NEWER]
    for name in ("SIGNING_KEY", "ENCRYPTION_KEYS"):
        monkeypatch.setenv(f"FULLBENCH_{name}_FILE", "/somewhere")
    with pytest.raises(Refusal, match=r"The key in \w+SIGNING_KEY_FILE is not .* Key 1 in \w+KEYS_FILE is not"):
        deployment.require_keys()


def test_a_secret_that_is_given_in_place_of_its_path_is_not_repeated(tmp_path):
    done = Cli(tmp_path / "data", tmp_path).run("web", "--json", status=1, FULLBENCH_SIGNING_KEY_FILE=NEW)
    refused = json.loads(done.stdout)["error"]
    assert ("FULLBENCH_SIGNING_KEY_FILE names no file" in refused["message"], bool(refused["next"])) == (True, True)
    assert NEW not in done.stdout + done.stderr


@pytest.mark.parametrize("url", ["//u:ab/SECRET@h/db", "//u:12/SECRET@h/db", "//u:SECRET@h:54x/db", "//u:SECRET@h"])
def test_a_mistyped_url_is_refused_without_its_password(monkeypatch, url):
    def read(url):
        monkeypatch.setenv("A_URL", f"postgres:{url}")
        return env_vars.service("A_URL", "postgres", Env.db_url_config, "NAME", "this")

    with pytest.raises(ImproperlyConfigured, match="A_URL must look like this") as refused:
        read(url)
    assert ("SECRET" in str(refused.value), refused.value.__context__) == (False, None)
    assert read("//u:ab%2FSECRET@h/db")["PASSWORD"] == "ab/SECRET"


@pytest.mark.parametrize(
    "wrong", ["a.example", "https://a.example # ours", "https://a.example/b", "https://a,https://b"]
)
def test_an_origin_is_a_scheme_and_a_host(monkeypatch, wrong):
    monkeypatch.setenv("AN_ORIGIN", " HTTPS://A.example:8443/")
    assert env_vars.origin("AN_ORIGIN") == "https://a.example:8443"
    monkeypatch.setenv("AN_ORIGIN", wrong)
    with pytest.raises(ImproperlyConfigured, match="AN_ORIGIN must look like"):
        env_vars.origin("AN_ORIGIN")


def test_misspelt_and_half_given_settings_are_named(monkeypatch, settings):
    for name in ("RELEASE_REVEIW", "S3_KEY_ID", "KEY_EXAMPLE_ORG", "CONTACT_FILE"):
        monkeypatch.setenv(f"FULLBENCH_{name}", "x")
    settings.STRIPE_KEY, settings.DEFAULT_FROM_EMAIL = "made-up", "nobody"
    settings.MAIL = {"EMAIL_HOST": "mail.example.org"}
    said = " ".join(f"{each.msg} {each.hint}" for each in deployment.check())
    assert "no effect: FULLBENCH_RELEASE_REVEIW, FULLBENCH_S3_KEY_ID." in said
    assert "Mail goes to the example's server" in said
    assert [name in said for name in ("WEBHOOK_SECRET", "MAIL_FROM", "CLIENT_SECRET")] == [True, True, False]


def test_a_service_says_in_its_json_log_why_it_cannot_start_or_has_no_sandbox(at, tmp_path):
    cli = at("installed")
    cli.env["FULLBENCH_LOG_FORMAT"] = "json"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = json.loads(cli.run("web", "--port", taken.getsockname()[1], status=1).stderr)
    assert (said["level"], said["next"]) == ("ERROR", "Choose another port with --port.")
    with (tmp_path / "log").open("w") as log, cli.background("worker", stderr=log, FULLBENCH_SANDBOX="bwrap"):
        assert eventually(lambda: "FULLBENCH_SANDBOX is 'bwrap'" in (tmp_path / "log").read_text(), 30)
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])["message"] == "The worker has stopped."


@pytest.mark.parametrize("command", ["backup", "restore", "site --base-url x --out", "export --format harbor --out"])
def test_a_pipe_is_refused_where_only_a_path_will_do(command, capsys):
    name, *rest = command.split()
    parser = load_command_class(get_commands()[name], name).create_parser("fullbench", name)
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args([*rest, "-"])
    assert "cannot use a pipe" in capsys.readouterr().err
