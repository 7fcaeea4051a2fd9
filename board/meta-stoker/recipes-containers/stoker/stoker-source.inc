# Takes the commit from the checkout itself.

# nooelint: oelint.vars.mispell.unknown
BB_DONT_CACHE = "1"

def stoker_git(d, *arguments):
    import bb.process

    checkout = d.getVar("STOKER_CHECKOUT")
    try:
        return bb.process.run(["git", "-C", checkout, *arguments])[0].strip()
    except bb.process.CmdError as error:
        raise bb.parse.SkipRecipe("check STOKER_CHECKOUT and STOKER_REVISION: %s" % error)

def stoker_commit(d):
    return stoker_git(d, "rev-parse", "--verify", d.getVar("STOKER_REVISION") + "^{commit}")
