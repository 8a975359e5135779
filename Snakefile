# Adapt a segmentation model to foggy footage: `snakemake --cores 8 round4/eval.csv`.

from pathlib import Path

import tdodif

# Snakemake would merge this into a --configfile, which must not inherit the demo's values.
if not workflow.overwrite_configfiles:
    nearby = Path("config.yaml")

    configfile: nearby if nearby.exists() else Path(workflow.basedir, "config.yaml")


include: tdodif.WORKFLOW
