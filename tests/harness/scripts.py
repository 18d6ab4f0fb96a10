"""Changing the broker's scripts, since a test cannot set the clock that they read."""

from workly.broker.scripts import Script, sha_of


def rewritten(script, rewrites):
    source = script.source
    for old, new in rewrites.items():
        source = source.replace(old, new)
    return Script(source, sha_of(source))
