from loopbot.forge.gitea.adapter import Gitea

__all__ = ["Gitea"]
