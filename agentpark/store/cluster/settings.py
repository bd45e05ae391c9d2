"""A park's cluster.toml."""

from __future__ import annotations

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from pydantic import BaseModel, ConfigDict, Field, field_validator

from agentpark.core.contract import validated
from agentpark.core.park import Park, read_toml

PASSWORD = "AGENTPARK_DATABASE_PASSWORD"
DEFAULT_QUEUE = "default"


class ClusterSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    database: str = Field(min_length=1, description="PostgreSQL's address, without a password.")
    files: str = Field(min_length=1, description="A folder that all machines share, or s3://BUCKET/PREFIX.")
    s3_endpoint: str | None = Field(None, description="The URL of S3-compatible storage other than Amazon's.")
    temporal: str = Field("127.0.0.1:7233", description="Temporal's host and port.")
    namespace: str = "default"
    temporal_tls: bool = False
    heartbeat_seconds: float = Field(30, ge=2, le=3600, description="How long a silent process keeps what it holds.")
    queues: dict[str, str] = Field({}, description="For each graph that needs certain workers, their queue.")

    @field_validator("database")
    @classmethod
    def _without_password(cls, address: str) -> str:
        try:
            parts = conninfo_to_dict(address)
        except psycopg.Error:  # its message could quote a password
            raise ValueError("write it as postgresql://USER@HOST/DATABASE") from None
        # With a slash in it, a password is read as a port and the start of the database's name.
        if "password" in parts or re.match(r"\w+://[^/@?]*:[^/@?]*/[^?]*@", address):
            raise ValueError(f"it holds a password, which belongs in the park's .env, as {PASSWORD}")
        return address

    @classmethod
    def of(cls, park: Park) -> ClusterSettings:
        file = park.root / "cluster.toml"
        return cls.checked(read_toml(file), str(file))

    @classmethod
    def checked(cls, values: dict[str, Any], source: str) -> ClusterSettings:
        return validated(cls, values, source)

    def queue_of(self, graph: str) -> str:
        return self.queues.get(graph, DEFAULT_QUEUE)
