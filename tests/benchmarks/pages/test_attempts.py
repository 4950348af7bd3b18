"""An attempt's page shows its transcript, patch and verdict."""

import re


def test_an_attempt_with_several_tries_says_which_try_each_part_is_from(world, browse):
    client = browse("member")
    url = world.urls["attempt"]

    def tries_by_heading(query=""):
        return dict(re.findall(r"<h2>([\w ]+) <small>of try (\d)", client.get(url + query).text))

    assert tries_by_heading() == {}
    world.run.attempts().earliest("pk").tries.create(epoch=0, loss="interrupted", attestation={})
    assert tries_by_heading() == {"Test results": "1", "Patch": "1", "Transcript": "1"}
    assert tries_by_heading("?try=2") == {"Test results": "1", "Patch": "2", "Transcript": "2"}
    assert client.get(f"{url}?try=3").status_code == 404
