"""Only what is plainly open is work. A mark or a heading that may say otherwise holds a task, and is named."""

import re

from loopbot.backlog.text import bare, without_code

DOUBTFUL = "may not be open, as"
PLAINLY_OPEN = "<!-- open -->"  # on a task or a heading, it ends the doubt

_OVER = (
    "done|completed?|finished|fixed|solved|resolved|closed|shipped|merged|landed|released|implemented|delivered|"
    "cancell?ed|dropped|rejected|declined|abandoned|scrapped|discarded|withdrawn|archived|obsolete|outdated|"
    "superseded|duplicate|dupe?|invalid|moved to|n/a|erledigt|fait|hecho|готово|已?完成|完了"
)
_NOT_WANTED = (
    r"won[’']?t[ -]?(?:fix|do|implement|have)|will not \w+|do(?: not|n[’']?t) (?:do|implement|build)|no longer \w+|"
    r"not (?:doing|needed|planned|wanted|now|yet|in scope|for v?\d\S*)|out[ -]of[ -]scope|(?:non|anti)[ -]?goals?|"
    r"skip(?:ped)?|on[ -]hold|paused|parked|shelved|postponed|deferred|someday|maybe|waiting|in review"
)
_STATE = rf"(?:already |status: ?)?(?:{_OVER}|{_NOT_WANTED})"
# What may follow a state without making it part of a sentence: "done in #12", but not "fixed width".
_DETAIL = (
    r"(?:[!.?]*|\s*[,:;—–#@].*| +(?:-|\d|v\d|(?:in|on|by|as|of|at|via|see|for|until|since|upstream)\b).*)"
)
_A_STATE = re.compile(rf"(?i)\W*{_STATE}{_DETAIL}\W*")
_ASIDES = re.compile(
    r"(?<!\w)\(([^()]*)\)?|\[([^\[\]]*)\](?!\()|^([^:]{1,30}):\s|(?:\s[—–-]+|:|\s[→=>-]+)\s+([^—–:]*)$"
)
_IN_CAPITALS = re.compile(
    r"^(?:DONE|COMPLETED|FIXED|WONTFIX|CANCELL?ED|REJECTED|OBSOLETE)\b|(?<!to )(?<!as )(?<!is )\bDONE$"
)
_SIGNS = r"[✅✔☑✓🚫⛔⏸]\ufe0f?|:(?:white_check_mark|heavy_check_mark|ballot_box_with_check|no_entry\w*):"
_LEADING_SIGN = re.compile(_SIGNS)
_TRAILING_SIGN = re.compile(rf"(?:{_SIGNS})[\s\d/.()#-]*$")
_ODD_BOX = re.compile(r"[\[(［【]\s*(?:[xX✓✔✅]|[^\w\s]|[vVoO](?=\s*\]))\s*[\])］】](?!\()|[☒]")
_ODD_TAG = re.compile(r"(?i)[\[(]\s*(?:human|stuck|blocked(?: ?:[^\[\]]*)?)\s*[\])](?!\()")
_STRUCK = re.compile(r"(?i)~.+~|<(?:s|del|strike)>")
_STATUS_LINE = re.compile(r"(?im)^[\s>*+-]*(?:status|state)[*_]*:[*_]*(.*)")

# A heading that is only a participle tells what became of its items. These few say that they are still to do.
_PARTICIPLE = re.compile(r"(?i)(?:recently |already )?[a-z]{3,}(?<!e)ed")
_STILL_TO_DO = re.compile(
    r"(?i)planned|needed|required|requested|wanted|approved|accepted|agreed|confirmed|scheduled|queued|started|"
    r"assigned|triaged|prioriti[sz]ed|recommended|suggested|reopened|continued|selected|committed|promised|broken|"
    r"advanced|related|shared|mixed|assorted|embedded|distributed|detailed|extended|hosted|failed|un\w+"
)
_OF_TASKS = re.compile(r"(?i) (?:tasks|items|work|ideas|features|issues|proposals|alternatives|options)$")


def about_a_task(label: str, has_a_box: bool, body: str) -> str:
    """The mark that casts doubt on it, if any. `label` is without its checkbox."""
    if PLAINLY_OPEN in label:
        return ""
    line = _plain(label)
    first = None if has_a_box else _ODD_BOX.match(line) or _LEADING_SIGN.match(line)
    if found := first or _ODD_TAG.search(line) or _IN_CAPITALS.search(line):
        return found[0]
    if line.endswith(":") and _A_STATE.fullmatch(line):  # it heads a list
        return line
    statuses = (each.strip() for each in _STATUS_LINE.findall(body))
    return _mark_in(line) or next((each for each in statuses if _is_a_state(each)), "")


def about_a_heading(heading: str) -> str:
    """The same for whatever stands over a list."""
    if PLAINLY_OPEN in heading:
        return ""
    line = _plain(re.sub(r"</?(?:details|summary|b|strong)\b[^<>]*>", " ", heading))
    names = [_OF_TASKS.sub("", each.strip(" .:")) for each in re.split(r" ?/ | and | & |, ", line)]
    if all(_is_a_state(name) or _tells_a_fate(re.sub(r"^[\W\d_]+|\s*\(.*", "", name)) for name in names):
        return line.rstrip(":")
    return _mark_in(line)


def _plain(text: str) -> str:
    return re.sub(r"\\(?=\W)|\*+|(?<!\w)_+|_+(?!\w)", "", without_code(bare(text))).strip()


def _mark_in(line: str) -> str:
    if found := _STRUCK.match(line) or _TRAILING_SIGN.search(line):
        return found[0]
    for aside in _ASIDES.finditer(line):
        words = next(filter(None, aside.groups()), "").strip()
        if _A_STATE.fullmatch(words) or (words.isupper() and _tells_a_fate(words)):
            return aside[0].strip(" :—–-")
    return ""


def _is_a_state(text: str) -> bool:
    return bool(_A_STATE.fullmatch(text) or _LEADING_SIGN.fullmatch(text))


def _tells_a_fate(word: str) -> bool:
    return bool(_PARTICIPLE.fullmatch(word) and not _STILL_TO_DO.fullmatch(word))
