"""Only what is plainly open is work. A mark or a heading that may say otherwise holds a task, and is named."""

import re

from loopbot.backlog.text import bare, without_code

DOUBTFUL = "may not be open, as"
PLAINLY_OPEN = "<!-- open -->"  # on a task or a heading, it ends the doubt

_REFUSAL = (
    r"won[’']?t[ -]?(?:fix|do|implement|have|build)|will not (?:fix|do|be \w+)|no longer (?:needed|relevant|wanted)|"
    r"not (?:doing|needed|planned|wanted|now|in scope|(?:in|for) (?:the )?(?:mvp|v?\d\S*))|decided against|"
    r"out[ -]of[ -]scope|(?:non|anti)[ -]?goals?"
)
_FATE = "cancell?ed|dropped|rejected|declined|abandoned|scrapped|discarded|withdrawn|shelved|parked|postponed|deferred"
_STATE = (
    rf"{_REFUSAL}|{_FATE}|done|completed|finished|obsolete|superseded|duplicate|dupe?|on[ -]hold|"
    r"erledigt|fait|hecho|готово|已?完成|完了"
)
# These also describe what a program does, as in "(fixed at the top)". They count alone, or with a number or a date.
_PERHAPS_A_STATE = (
    "complete|fixed|solved|resolved|closed|shipped|merged|landed|released|implemented|delivered|archived|outdated|"
    "deprecated|invalid|n/a|skip(?:ped)?|paused|someday|maybe|waiting|in review"
)
_DETAIL = r"\s*[,:;—–#@(].*| +(?:-|v?\d|(?:in|on|by|as|of|at|via|see|for|until|since|this|upstream)\b).*"
_LEAD = r"\W*(?:already |recently |status: ?)?"
_SURELY = re.compile(rf"(?i){_LEAD}(?:{_STATE})(?:{_DETAIL})?\W*")
_PROBABLY = re.compile(
    rf"(?i){_LEAD}(?:{_PERHAPS_A_STATE})(?:\W+(?:(?:in|on|by|via|as of) \W?)?(?:v|PR )?\d.*)?\W*"
)

_SIGN = r"[✅✔☑✓🚫⛔⏸]\ufe0f?|:(?:white_check_mark|heavy_check_mark|ballot_box_with_check|no_entry\w*):"
_SET_APART = re.compile(rf"(?<!\w)\(([^()]*)|\[([^\[\]]*)\](?!\()|(?:\s[—–→=>-]+|\.|{_SIGN})\s+([^—–]*)$")
_BESIDE_A_COLON = re.compile(r"^([^:]{1,30}):(?:\s|$)|:\s+([^:]*)$")
_IN_CAPITALS = re.compile(r"^(?:DONE|WONTFIX)\b|(?<!to )(?<!as )(?<!is )\bDONE\W*$")
_IN_PLACE_OF_A_BOX = re.compile(
    rf"[\[(［【]\s*(?:[xX]|[^\w\s]|[vVoO](?=\s*\]))\s*[\])］】](?!\()|[☒❌]|{_SIGN}"
)
_LAST_SIGN = re.compile(rf"(?:{_SIGN})[\s\d/.#-]*(?:\(.*\))?$")
_ODD_TAG = re.compile(r"(?i)[\[(]\s*(?:human|stuck|blocked(?: ?:[^\[\]]*)?)\s*[\])](?!\()")
_STRUCK = re.compile(r"(?i)~~.+~~|~[^~/]+~$|<(?:s|del|strike)>")
_STATUS_LINE = re.compile(r"(?im)^[ \t>*+-]*(?:status|state)[*_]*:[*_ ]*(.*)")
_A_LIST_OF = (
    "tasks|items|work|ideas|features|issues|proposals|alternatives|options|approaches|designs|experiments"
)
_HEADING = re.compile(rf"(?i)\b(?:{_REFUSAL})\b|(?:^\W*| and |/ ?)(?:{_FATE}) (?:{_A_LIST_OF})\b")
_TO_DO = re.compile(r"(?i)\W*(?:to[ -]?do|tasks|backlog|checklist)\W*")  # there a sign is only an ornament


def about_a_task(label: str, has_a_box: bool, body: str = "") -> str:
    """Why it is held, if a mark casts doubt on it. `label` is without its checkbox."""
    line = "" if PLAINLY_OPEN in label else _plain(label)
    found = (
        (not has_a_box and _IN_PLACE_OF_A_BOX.match(line))
        or _ODD_TAG.search(line)
        or _IN_CAPITALS.search(line)
    )
    statuses = (
        each.strip() for each in _STATUS_LINE.findall(body) if _is_a_state(each) or re.match(_SIGN, each)
    )
    mark = line and (found[0] if found else _mark_in(line) or next(statuses, ""))
    return mark and f'{DOUBTFUL} it has the mark "{mark}"'


def about_a_heading(heading: str) -> str:
    """The same for what stands under it, or under a line that does a heading's work."""
    line = _plain(re.sub(r"</?(?:details|summary|b|strong)\b[^<>]*>", " ", heading))
    last_name = re.split(r" ?/ ?| and | & ", re.sub(r"^[\W\d_]+", "", line))[-1]
    is_doubtful = (
        _HEADING.search(line) or _is_a_state(last_name) or (_mark_in(line) and not _TO_DO.fullmatch(line))
    )
    return f'{DOUBTFUL} it is under "{line}"' if is_doubtful and PLAINLY_OPEN not in heading else ""


def as_plainly_open(label: str) -> str:
    """For a model's words, which must not hold their own task."""
    return label + PLAINLY_OPEN if about_a_task(label, has_a_box=False) else label


def _plain(text: str) -> str:
    return re.sub(r"\\(?=\W)|\*+|(?<!\w)_+|_+(?!\w)", "", without_code(bare(text))).strip()


def _mark_in(line: str) -> str:
    if found := _STRUCK.match(line) or _LAST_SIGN.search(line):
        return found[0]
    for pattern, says_so in ((_SET_APART, _is_a_state), (_BESIDE_A_COLON, _SURELY.fullmatch)):
        asides = ("".join(groups).strip() for groups in pattern.findall(line))
        if aside := next(filter(says_so, asides), ""):
            return aside
    return ""


def _is_a_state(text: str) -> bool:
    return bool(_SURELY.fullmatch(text) or _PROBABLY.fullmatch(text))
