"""`/loop go` with no text on a person's pull request: run the ladder on it and say what came out."""

from loopbot.core.tier import kind_of
from loopbot.loop import transitions as endings
from loopbot.loop.job import Job
from loopbot.proof.change import Change, TooLarge
from loopbot.proof.ladder import prove
from loopbot.proof.terms import Terms
from loopbot.records.proof import as_markdown


def report_tier(job: Job) -> None:
    item = job.item
    assert item.home
    pull = job.forge.pull(item.home.number)
    heads = job.origin.look(pull.branch, pull.base)
    head, target = heads.get(pull.branch), heads.get(pull.base)
    answer = "Its branch is gone, or shares no history with its base, so there is nothing to prove."
    if head and target and (base := job.origin.merge_base(target, head)):
        terms = Terms(kind=kind_of([pull.title, *job.store.subjects(f"{base}..{head}")]), secrets=job.secrets)
        try:
            proof = prove(Change(job.store, base, head), job.config, terms, job.gates, job.progress)
        except TooLarge as error:
            answer = str(error)
        else:
            answer = as_markdown(proof, pull.base)
            job.receipt.tier, job.receipt.commit, job.receipt.commands = proof.tier, head, proof.commands
    endings.close(job, job.item, "done", answer)
    job.end("waiting", answer.partition("\n")[0])
