"""loopbot beside mini-swe-agent, Claude Code and a bare SDK loop: `python -m benchmarks.peers`."""
