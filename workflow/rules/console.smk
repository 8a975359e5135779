# A line for each job, and an ending that says what came of the run. A module leaves its host alone.

from snakemake.logging import logger

from tdodif.plan.console import Console
from tdodif.plan.summary import choices, summary

console = Console()
if workflow.modifier.is_main_snakefile() and workflow.is_main_process and not options.dryrun:
    logger.addFilter(console.watch)
    for handler in logger.handlers:
        detailed = options.verbose or options.printshellcmds
        if handler.name == "DefaultStreamHandler" and not detailed:
            handler.addFilter(console.shorten)


onstart:
    console.started = True
    for line in choices(plan) if workflow.is_main_process else ():
        say(line)


onsuccess:
    if workflow.is_main_process:
        for line in summary(plan, console.finished):
            say(line)


onerror:
    for failure in console.failures():
        say(failure)
