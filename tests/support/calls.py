"""The Worker's calls, as a script writes them."""

import json


def call(tool, **arguments):
    return json.dumps({"tool": tool, **arguments})


def replace(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def together(*calls):
    return "\n".join(calls)


FINISH = call("finish", summary="Done.")
MEND = replace("calc.py", "a - b", "a + b")
SPOIL = replace("calc.py", "a - b", "a * b")
