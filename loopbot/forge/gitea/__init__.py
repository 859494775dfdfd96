from loopbot.forge.gitea.adapter import Gitea as Gitea
