"""Writing a page as static files."""

import pytest

from tests.publishing.helpers import export, refusal_of

pytestmark = pytest.mark.usefixtures("publication")


def test_an_export_replaces_its_own_files_and_no_others(creator, world, tmp_path):
    folder = tmp_path / "out"
    export(creator, world.benchmark, folder)
    (folder / "CNAME").write_text("mine")
    (tmp_path / "outside").write_text("mine")
    (folder / "tasks/old").mkdir()
    (folder / "tasks/old/index.html").write_text("An earlier export's.")
    with (folder / ".fullbench-files").open("a") as manifest:
        manifest.write("tasks/old/index.html\n../outside\n")

    export(creator, world.benchmark, folder)
    assert (folder / "CNAME").exists()
    assert (tmp_path / "outside").exists()
    assert not (folder / "tasks/old").exists()


def test_an_export_overwrites_no_file_that_it_did_not_write(creator, world, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert refusal_of(export, creator, world.benchmark, tmp_path).code == "folder_in_use"


@pytest.mark.parametrize("url", ["ftp://a/b", "a.b/?c"])
def test_the_base_url_must_be_a_plain_web_address(creator, world, tmp_path, url):
    assert refusal_of(export, creator, world.benchmark, tmp_path / "out", url).code == "bad_url"
