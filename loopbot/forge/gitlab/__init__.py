from loopbot.forge.gitlab.adapter import GitLab as GitLab
