"""The base of every value that passes between steps."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable, validated, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )
