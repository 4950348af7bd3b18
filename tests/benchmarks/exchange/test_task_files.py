"""A task's files in memory: archives and symbolic links."""

import io
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.exchange import task_files
from benchmarks.exchange.task_files import EXECUTABLE, REGULAR, File
from fullbench.errors import Refusal

NAMES = st.text("ab é.", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x"])
def test_a_path_that_leaves_an_archive_is_refused(name):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name))
    with pytest.raises(Refusal, match="leaves its task's folder"):
        task_files.unpack(content.getvalue(), "t")


@given(st.dictionaries(NAMES, st.builds(File, st.binary(max_size=9), st.sampled_from([REGULAR, EXECUTABLE]))))
def test_files_come_out_of_an_archive_as_they_went_in(files):
    assert task_files.unpack(task_files.pack(files), "t") == files


@given(st.dictionaries(st.sampled_from("abc"), st.lists(st.sampled_from([*"abd.", ".."]), min_size=1, max_size=4)))
def test_a_link_that_is_allowed_leads_where_the_system_says_inside_its_folder(tmp_path_factory, targets):
    folder = tmp_path_factory.mktemp("links")
    links = {name: "/".join(parts) for name, parts in targets.items()}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    for name in links:
        resolved = task_files._resolve_links(name, links)
        if resolved is not None:
            assert Path(os.path.realpath(folder / name)) == folder / resolved
