import base64
import json

import pytest

from loopbot.core.secrets import job_secrets, scrub
from loopbot.repo.process import Capture

SECRET = 'dummy-"Zq9\\x<1>'


@pytest.mark.parametrize("before", range(0, 120, 3))
def test_a_cut_leaves_no_part_of_a_secret(before):
    capture = Capture(60, job_secrets({"DEPLOY_TOKEN": SECRET}))
    for byte in ("." * before + SECRET + "." * (150 - before) + SECRET + "." * before).encode():
        capture.add(bytes([byte]))
    assert not set(capture.text().replace("bytes cut", "")) & set("dmZq<>")


@pytest.mark.parametrize(
    "printed",
    [SECRET, json.dumps(SECRET), repr(SECRET), SECRET[:7] + "\x1b[0m" + SECRET[7:]]
    + [base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")],
)
def test_a_secret_is_masked_as_programs_print_it(printed):
    masked = scrub(printed, job_secrets({"DEPLOY_TOKEN": SECRET}))
    assert "***" in masked and "Zq9" not in masked


@pytest.mark.parametrize(
    "env", [{"DB_PASSWORD": "postgres"}, {"TOKENIZER": "a-long-name-1"}, {"A_TOKEN": "1"}]
)
def test_what_would_match_honest_text_is_no_secret(env):
    assert job_secrets(env) == ()
