"""A refused comment is kept for a later run, unless its thread is locked."""


def asked_for(world):
    """An issue that loopbot will answer."""
    issue = world.start().site.open_issue("operator", "Add alpha")
    world.site.label("operator", issue)
    return issue


def test_a_comment_is_sent_later_when_access_was_blocked(world):
    issue = asked_for(world)
    blocked = {"message": "Repository access blocked"}
    world.site.server.fail("POST", r"/comments$", 403, times=99, body=blocked)
    ran = world.loopbot("run")
    assert ran.code == 3 and "Repository access blocked" in ran.err
    assert world.bot_said(issue) == []

    world.site.server.recover()
    world.run()
    promised = [intent["body"] for intent in world.events("intent") if intent["action"] == "comment"]
    said = world.bot_said(issue)
    assert len(said) == len(promised) > 0
    assert said[0].startswith(promised[0])


def test_a_locked_threads_comment_is_dropped(open_world):
    world = open_world("github", actions_token=True)
    issue = asked_for(world)
    world.site.lock(issue)
    ran = world.loopbot("run")
    assert ran.code == 0 and "Gave up on a write" in ran.err

    world.site.thread(issue).locked = False
    world.run()
    assert world.bot_said(issue) == []
