"""The settings under `lean`."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class LeanSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    program: str = Field(default="lean", description="Lean 4: a name on PATH, or a path")
    project: Path | None = Field(default=None, description="A built Lake project that supplies libraries")
    cpu_s: int = Field(default=30, ge=1, le=3600, description="CPU time for each run of Lean")
    timeout_s: int = Field(default=120, ge=1, le=7200, description="Wall time for each run of Lean")
    memory_mb: int = Field(default=2048, ge=512, le=262_144, description="Memory, besides mapped libraries")
    max_code_bytes: int = Field(default=100_000, ge=1, le=4_000_000, description="The longest block checked")
