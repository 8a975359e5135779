"""Every model of a run's folder: those in use, and those that were superseded and kept."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tdodif.contents import Contents
from tdodif.files import link, read_json
from tdodif.jobs import MODEL_KINDS
from tdodif.records import RUN_FILE, Record, differences

KEPT_FOLDER = "kept"
UNKNOWN = "unknown"  # the identity of a model that has no record, or that was changed by hand
_LOSSES = "losses.csv"
_SHOWN_SETTINGS = 4


class Shelf:
    def __init__(self, folder: Path, contents: Contents) -> None:
        self.folder, self._contents = folder, contents
        patterns = [kind.glob(run) for kind in MODEL_KINDS for run in ("", "variants/*/")]
        self.in_use = self._describe(*patterns)
        self.kept = self._describe(f"{KEPT_FOLDER}/*/*.safetensors")
        self._all = self.in_use | self.kept
        by_age = sorted(self._all.values(), key=lambda record: record.finished)
        self._latest = {record.identity: record.content for record in by_age}

    def _describe(self, *patterns: str) -> dict[Path, Record]:
        records = {}
        for file in (file for pattern in patterns for file in self.folder.glob(pattern)):
            if file.name.startswith("."):
                continue
            with suppress(FileNotFoundError):  # a running job is replacing it
                content, record = self._contents.of_file(file), Record.beside(file)
                if not record or record.content != content:
                    record = Record(
                        output=str(file.relative_to(self.folder)),
                        identity=UNKNOWN,
                        finished=file.stat().st_mtime,
                        lineage={UNKNOWN: content},
                    )
                records[file] = record
        return records

    def vouches_for(self, record: Record) -> bool:
        """Whether no model that went into it has since been made again, with other bytes."""
        return all(self._latest.get(model, used) == used for model, used in record.lineage.items())

    def find(self, identity: str) -> Path | None:
        matches = (file for file, record in self._all.items() if record.identity == identity)
        return next((file for file in matches if self.vouches_for(self._all[file])), None)

    def place_for(self, file: Path) -> Path:
        """Where this model is, or would be, kept."""
        record = self._all[file]
        return self.folder / KEPT_FOLDER / f"{record.identity}-{record.content}" / file.name

    def keep(self, file: Path) -> None:
        if file in self.in_use and self.kept.get(place := self.place_for(file)) != self._all[file]:
            if file.stem == "model" and file.with_name(_LOSSES).exists():
                link(file.with_name(_LOSSES), place.with_name(_LOSSES))
            self._all[file].write_beside(place)
            link(file, place)
            self.kept[place] = self._all[file]

    def keep_corrections(self, folder: Path) -> None:
        """Someone may have labelled the proposed frames where they lie."""
        record = Record.beside(folder)
        changed = max((file.stat().st_mtime for file in folder.rglob("*")), default=0)
        if changed > (record.finished if record else 0):
            when = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(changed))
            place = self.folder / KEPT_FOLDER / f"{'-'.join(folder.parts)}-{when}"
            shutil.copytree(folder, place, dirs_exist_ok=True)

    def superseded(self) -> dict[Path, Record]:
        used = {record.content for record in self.in_use.values()}
        return {file: record for file, record in self.kept.items() if record.content not in used}

    def listing(self) -> Iterator[str]:
        """Each model's age and file, and how its config differs from the one in run.json."""
        current = read_json(self.folder / RUN_FILE).get("config", {})
        for title, records in (("In use", self.in_use), ("Superseded", self.superseded())):
            yield f"{title}:" if records else f"{title}: none"
            for file, record in sorted(records.items(), key=lambda item: item[1].finished):
                notes = [f"{k}={json.dumps(v)}" for k, v in differences(record.config, current)]
                if len(notes) > _SHOWN_SETTINGS:
                    notes[_SHOWN_SETTINGS:] = [f"and {len(notes) - _SHOWN_SETTINGS} more"]
                if record.identity == UNKNOWN:
                    notes = ["settings unknown"]
                if file in self.kept:
                    notes.insert(0, f"was {record.output}")
                made = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.finished))
                yield f"  {made}  {file}  {', '.join(notes)}".rstrip()

    def free(self) -> None:
        """Delete all that is kept. Models in use have a name of their own."""
        for file in self.kept:
            shutil.rmtree(file.parent)
