"""Known token formats and private keys. Nothing here uses entropy or the network."""

import re
from functools import cache
from importlib import import_module

# detect-secrets takes a fifth of a second to import, so it is loaded only for a line that holds a
# detector's telltale. Its pattern then runs on the text around that, which keeps long lines linear.
_DETECTORS = {
    r"A3T|ABIA|ACCA|AKIA|ASIA|aws": "aws.AWSKeyDetector",
    r"AccountKey=": "azure_storage_key.AzureStorageKeyDetector",
    r"gh[pousr]_": "github_token.GitHubTokenDetector",
    r"gl[a-z]{2,5}-|GR1348941": "gitlab_token.GitLabTokenDetector",
    r"_authToken=": "npm.NpmDetector",
    r"T3BlbkFJ": "openai.OpenAIDetector",  # pragma: allowlist secret
    r"BEGIN .{0,20}PRIVATE KEY|PuTTY-User": "private_key.PrivateKeyDetector",
    r"pypi-AgE": "pypi_token.PypiTokenDetector",
    r"SG\.": "sendgrid.SendGridDetector",
    r"xox.-|hooks\.slack": "slack.SlackDetector",
    r"sq0csp-": "square_oauth.SquareOAuthDetector",
    r"k_live_": "stripe.StripeDetector",
}
_OWN_FORMATS = {
    "Anthropic key": r"sk-ant-[\w-]{20}",
    "GitHub token": r"github_pat_\w{40}",
    "Google API key": r"AIza[\w-]{35}",
    "Private key": r"BEGIN ENCRYPTED PRIVATE KE[Y]",
}
_PATTERNS = [*_DETECTORS, *_OWN_FORMATS.values()]
_TELLTALE = re.compile("|".join(f"({pattern})" for pattern in _PATTERNS))
_ANY_TELLTALE = re.compile("|".join(_PATTERNS))  # without groups, it is twenty times as fast
_KEY_BODY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s+[\w+/=]{20,})+")
_AROUND = 200


@cache
def _detector(name: str) -> tuple[str, list[re.Pattern[str]]]:
    module, _, member = name.partition(".")
    detector = getattr(import_module(f"detect_secrets.plugins.{module}"), member)
    return detector.secret_type, list(detector.denylist)


def token_in(line: str) -> str | None:
    """The kind of token that the line holds."""
    searched: dict[int, int] = {}  # by detector, where it last looked
    for found in _TELLTALE.finditer(line):
        index = (found.lastindex or 1) - 1
        if index >= len(_DETECTORS):
            return list(_OWN_FORMATS)[index - len(_DETECTORS)]
        if found.start() < searched.get(index, -_AROUND) + _AROUND // 4:
            continue
        searched[index] = found.start()
        kind, patterns = _detector(_DETECTORS[_PATTERNS[index]])
        nearby = line[max(found.start() - _AROUND, 0) : found.end() + _AROUND * 5 // 4]
        if any(pattern.search(nearby) for pattern in patterns):
            return kind
    return None


def may_hold_token(text: str) -> bool:
    return _ANY_TELLTALE.search(text) is not None


def redact(text: str) -> str:
    if not may_hold_token(text):
        return text
    text = _KEY_BODY.sub("[a private key]", text)
    return "\n".join("[a line with a secret]" if token_in(line) else line for line in text.split("\n"))


def redact_words(name: str) -> str:
    """For a test's name, which must still tell it from the others."""
    if not may_hold_token(name):
        return name
    return re.sub(r"[\w.+/=-]{16,}", lambda word: "***" if token_in(word[0]) else word[0], name)
