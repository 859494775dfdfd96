"""Making an item's pull request, and its commit status, say what the ledger now says."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from loopbot.core.errors import NotFound, Refused
from loopbot.core.events import Delivery, Disowned, Event, Intent, Performed
from loopbot.core.events.item import Item
from loopbot.core.markers import mark
from loopbot.core.merging import Offer
from loopbot.core.settings.config import BRANCH_PREFIX
from loopbot.core.threads import Pull, Ref
from loopbot.forge.protocol import StatusState
from loopbot.loop.posting.ownership import if_lost, is_own_pull
from loopbot.loop.services import Services
from loopbot.proof.rules import awaits_a_person
from loopbot.render import commits, merging, pull, rewriting, rolling, settings, template


def sync_pull(services: Services, intent: Intent, item: Item, done: Performed) -> list[Event]:
    forge, delivery = services.forge, item.delivery
    if not delivery or not (delivery.proof or delivery.entries or item.kind in ("setup", "revert")):
        return [done]
    try:
        found = forge.pull(item.pull) if item.pull else _opened_earlier(services, item, delivery)
    except NotFound:
        if not item.pull:
            raise
        return [done]  # the next look at it draws the conclusion
    if item.pull and found and not is_own_pull(services, item, found):
        return [done, Disowned(item=item.id, thread=Ref("pull", item.pull), is_foreign=True)]
    if not found and item.home and (lost := if_lost(services, item, item.home)):
        return [done, lost]  # its text would promise to close whatever has that number

    body, state, headline = _body_and_status(services, item, delivery, found.body if found else "")
    is_a_persons_draft = bool(found and found.draft and item.draft_is_theirs)
    is_draft = state != "success" or is_a_persons_draft
    if found is None:
        title = commits.styled(delivery.finish.subject, services.first_settings())
        base = _base_for(services, item, delivery.target)
        found = forge.open_pull(delivery.branch, base, title, mark(body, item.id), is_draft)
    elif found.state == "open":  # its title, and what others have written, are theirs
        written = item.pull_lines if item.pull else _left_by_a_dead_job(found.body, body)
        text = rewriting.rewritten(found.body, written, body, template.with_ticks(delivery.template, ""))
        forge.update_pull(found.number, found.title, mark(text, item.id), is_draft)
        if item.has_outgrown_its_stack and (base := _base_for(services, item, found.base)) != found.base:
            forge.retarget(found.number, base)
    try:
        forge.set_status(delivery.head, state, headline)
    except Refused as error:  # the pull request says the same, so this need not stop every later run
        services.progress.say(f"The commit status was refused: {error}")
    if found.state == "open":
        _label_and_ask(services, intent, item, found.number)
    done.pull, done.url = found.number, found.url
    done.lines = rewriting.digests(body)
    done.draft_is_theirs = state == "success" or is_a_persons_draft
    return [done]


def _base_for(services: Services, item: Item, branch: str) -> str:
    """A milestone leaves the last one's branch once that is merged, which may have been during its own build."""
    is_on_a_stack = item.was_stacked and branch.startswith(BRANCH_PREFIX)
    if is_on_a_stack and not (item.parent and branch in services.origin.look()):
        return services.first_settings().base or services.default_branch
    return branch


def _left_by_a_dead_job(shown: str, body: str) -> str:
    """If it opened the pull request for this very head, it wrote this very text."""
    return rewriting.digests(body) if body.partition("\n")[0] in shown else ""


def _body_and_status(
    services: Services, item: Item, delivery: Delivery, shown: str
) -> tuple[str, StatusState, str]:
    from loopbot.loop.policy import reasons_against  # an idle run seldom needs it

    config = services.first_settings()
    reasons = reasons_against(Offer(item.kind, item.contract, delivery), config)
    is_worth_saying = config.merge or not any(each.rule == "kind" for each in reasons)
    outlook = merging.outlook(item, reasons, config.merge) if is_worth_saying else ""
    if proof := delivery.proof:
        delivery = replace(delivery, template=template.with_ticks(delivery.template, shown))
        link = pull.link(item, services.ledger.state.below(item), services.forge.name)
        body = pull.body(item, delivery, link, awaits_a_person(proof), outlook, bool(config.merge))
        return body, "success" if proof.complete else "pending" if proof.passed else "failure", proof.headline
    if item.kind == "setup":
        return settings.body(delivery), "success", settings.HEADLINE
    if item.kind == "revert":
        return merging.revert_body(delivery), "success", merging.REVERT_HEADLINE
    owed = services.ledger.state.owed
    entries = [owed[branch] for branch in delivery.entries if branch in owed]
    return rolling.body(delivery, entries, outlook if config.merge else ""), "success", rolling.HEADLINE


def _label_and_ask(services: Services, intent: Intent, item: Item, number: int) -> None:
    """The settings apply once, so that what a person takes off stays off."""
    wanted, is_new = services.first_settings().pull_request, not item.pull
    labels = [*wanted.labels, *_labels_of_its_issue(services, item)] if is_new else []
    _at_most_a_warning(services, services.forge.add_labels, number, labels)
    reviewers = [*intent.reviewers, *(wanted.reviewers if is_new else ())]
    if reviewers and services.first_settings().merge:  # on some forges, asking again takes back an objection
        objectors = services.forge.objectors(number)
        reviewers = [name for name in reviewers if name not in objectors]
    _at_most_a_warning(services, services.forge.request_reviews, number, reviewers)


def _labels_of_its_issue(services: Services, item: Item) -> list[str]:
    try:
        labels = services.forge.thread(item.issue).labels if item.issue else ()
    except NotFound:
        return []
    return [label for label in labels if label.casefold() != services.first_settings().label.casefold()]


def _at_most_a_warning(
    services: Services, write: Callable[[int, Sequence[str]], list[str]], number: int, names: list[str]
) -> None:
    try:
        warnings = write(number, list({name.casefold(): name for name in names}.values())) if names else []
    except Refused as refusal:
        warnings = [f"{', '.join(names)} could not be put on the pull request: {refusal}"]
    for warning in warnings:
        services.progress.say(f"Warning: {services.as_prose(warning)}")


def _opened_earlier(services: Services, item: Item, delivery: Delivery) -> Pull | None:
    """By a job that died, or by a person. An older one may once have come from a branch of this name."""
    found = services.forge.find_pull(delivery.branch)
    if found is None or not (found.state == "open" or found.head == delivery.head):
        return None
    if not is_own_pull(services, item, found):
        reason = f"{found.url} comes from {found.branch}, and holds none of loopbot's work."
        raise Refused(reason, "Close it.")
    return found
