from tests.backlog.samples import actionable, by_title, edit, read


def messages(content):
    problems = read(content).problems()
    assert not any(problem.advice for problem in problems)
    return [problem.message for problem in problems]


def test_a_task_is_free_once_all_its_blockers_are_done():
    text = "- Ship\n  - After: T1, `test`.\n- T1: Build\n- Test\n"
    text = edit(text, "tick", "T1: Build")
    assert actionable(text) == ["Test"]
    assert actionable(edit(text, "tick", "Test")) == ["Ship"]


def test_an_unknown_blocker_holds_only_its_task():
    text = "- A\n  - After: Nothing\n- [x] B\n  - After: Gone\n- C\n  - After: B\n"
    assert actionable(text) == ["C"]
    assert messages(text) == [
        'plan:1: "A" waits for an unknown blocker, "Nothing". Correct the name or remove it.'
    ]


def test_each_cycle_is_named_once_and_holds_only_its_tasks():
    text = "- Tail\n  - After: A\n- A\n  - After: B\n- B\n  - After: A\n- C\n  - After: C\n- Free\n"
    assert actionable(text) == ["Free"]
    first, second = messages(text)
    assert '"A" → "B" → "A"' in first and '"C" → "C"' in second


def test_a_long_cycle_needs_no_recursion():
    stories = [
        {"id": n, "title": "Step", "passes": False, "dependsOn": [(n + 1) % 3000]} for n in range(3000)
    ]
    (message,) = messages({"userStories": stories})
    assert "0 → 1 → 2 → 3 → 4 → 2995 more → 0" in message


def test_duplicates_are_reported_and_get_ids_of_their_own():
    plan = {"userStories": [{"id": "US-1", "title": "Same", "passes": False}] * 2}
    backlog = read(plan)
    first, second = backlog.tasks
    assert first.id != second.id
    assert 'userStories[1]: duplicate id "US-1"' in messages(plan)[0]
    after = read(backlog.tick(second.id)).tasks
    assert [(task.id, task.done) for task in after] == [(first.id, False), (second.id, True)]


def test_a_recurring_title_is_no_fault_and_blocks_while_one_is_open():
    text = "- Ship\n  - After: Update\n- Update\n- [x] Update\n"
    assert messages(text) == []
    assert by_title(text)["Ship"].held == 'after "Update"'


def test_a_fault_stays_the_same_when_its_place_moves():
    text = "## NOW\n- One\n  - After: nothing\n"
    (before,), (after,) = read(text).problems(), read(f"\n{text}").problems()
    assert before.message != after.message and before.fault == after.fault
    assert before.fault.startswith('"One" waits for an unknown blocker')
