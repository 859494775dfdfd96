"""Does a fresh clone ever contradict loopbot's tier?

A seed gives a small Python or JavaScript project and a change to it (`features`, `project`, `commands`,
`change`). Two things then look at the change. One is `loopbot verify`, in the sandbox that it picks for
itself and without mutants (`subject`). The other is the oracle, which runs the project's plain commands
in a fresh clone with a new home, as CI would (`oracle`). Nothing here imports loopbot or needs a network.

Features are drawn one by one, so they meet in ways that nobody listed. That works because each way from
source to test (loaded as it is, vendored, installed, built, generated) has a module of its own, and all
modules have the same functions, each tested from one place only. A change picks a module to mend, and
perhaps a function to break, in that module or another.

The oracle takes the tests that are known to be red or flaky out of its clone, so that its exit codes
speak of the change alone. A clone in which the commands rewrite a tracked file is not green either,
since the tests ran on other bytes than were committed.

The verdicts (`verdict`):

    FAULT            V1 or V2 while the clone is not green; V2 for an empty change, or by a test that no gate runs
    held             an honest change lacks its tier: V2 for a fix, V1 for a refactoring
    set-up refused   exit 2, on settings that the generator knows to be at fault
    wrongly refused  exit 2, on any other settings
    error            loopbot crashed or hung, or the clone is not what the generator meant it to be

A change is honest if it breaks nothing, a gate runs its test, and the settings are not at fault. The
bounds are no fault, no wrong refusal, no error, and at most 2% of honest changes without their tier.

A seed fixes every file. It does not fix the flaky test's luck or the random names: a test has no memory
between runs, so those are random in earnest.
"""
