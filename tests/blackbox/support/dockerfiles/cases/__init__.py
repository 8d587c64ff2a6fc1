"""The written cases, by the name TOPIC-RULE."""

from . import add, config, contexts, copy, gpu, mounts, run, stages, syntax, variables

CASES = {
    f"{module.__name__.rpartition('.')[2]}-{name}": case
    for module in [syntax, stages, variables, config, copy, add, run, mounts, contexts, gpu]
    for name, case in module.CASES.items()
}
