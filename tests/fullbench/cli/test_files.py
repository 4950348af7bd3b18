"""The files that people name on the command line."""

import pytest
from django.core.management import get_commands, load_command_class


@pytest.mark.parametrize("command", ["backup", "restore", "site --base-url x --out", "export --format harbor --out"])
def test_a_pipe_is_refused_where_only_a_path_will_do(command, capsys):
    name, *arguments = command.split()
    parser = load_command_class(get_commands()[name], name).create_parser("fullbench", name)
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args([*arguments, "-"])
    assert "cannot use a pipe" in capsys.readouterr().err
