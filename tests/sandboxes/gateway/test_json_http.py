"""The gateway's fast JSON parser and serialiser."""

import json

from hypothesis import given
from hypothesis import strategies as st

from sandboxes.gateway.json_http import decode_json, encode_json
from tests.sandboxes.gateway.helpers import ANY_JSON


@given(ANY_JSON, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_json_is_read_and_written_as_the_standard_library_does(value, is_ascii, encoding):
    body = json.dumps({"value": value}, ensure_ascii=is_ascii).encode(encoding, "surrogatepass")
    assert repr(decode_json(body)) == repr(json.loads(body))
    assert json.loads(encode_json(decode_json(body))) == json.loads(encode_json(json.loads(body)))
