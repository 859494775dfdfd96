from loopbot.forge.gitlab.adapter import GitLab

__all__ = ["GitLab"]
