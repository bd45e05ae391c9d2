"""packs.json: a park's libraries, and the files that each installed pack brought."""

from __future__ import annotations

from pydantic import BaseModel, ValidationError, field_validator

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park
from agentpark.service.packs.archive import RECORD, Kind, check_paths


class Installed(BaseModel):
    version: str
    kind: Kind
    description: str
    source: str
    digest: str
    providers: dict[str, str]
    files: dict[str, str]  # SHA-256 as installed, by path
    found: list[str]  # those that the user had already, which stay when the pack goes

    @field_validator("files")
    @classmethod
    def _in_the_park(cls, files: dict[str, str]) -> dict[str, str]:
        check_paths(files)
        return files


class Record(BaseModel):
    libraries: list[str] = []
    packs: dict[str, Installed] = {}

    @staticmethod
    def of(park: Park) -> Record:
        file = park.root / RECORD
        try:
            return Record.model_validate_json(read_text(file)) if file.exists() else Record()
        except ValidationError as error:
            raise UsageError(f"{file} is damaged. {explain_invalid(error)} Mend it, or put it back.") from None

    def as_change(self) -> dict[str, bytes | None]:
        return {RECORD: f"{self.model_dump_json(indent=2)}\n".encode()}
