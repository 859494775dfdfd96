from loopbot.forge.github.adapter import GitHub as GitHub
