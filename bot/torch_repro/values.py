"""The base of every value that passes between steps."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# A word that a case file may give in any letter case.
Keyword = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]


class Value(BaseModel):
    """Immutable, validated, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )
