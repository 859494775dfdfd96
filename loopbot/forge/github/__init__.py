from loopbot.forge.github.adapter import GitHub

__all__ = ["GitHub"]
