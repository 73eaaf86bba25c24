"""The field types that requests share. The rules themselves are those of imported files."""

from itertools import islice
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from starlette.convertors import PathConvertor, register_url_convertor

from fairtail.data import fields
from fairtail_service.storage.weights import NAME_PATTERN

_MOST_FIELDS = 100  # More than any request has, so some of these are still refused.


class Closed(BaseModel, extra="forbid", frozen=True):
    """A misspelt name is an error, where it would otherwise be dropped in silence."""

    @model_validator(mode="before")
    @classmethod
    def _not_too_many(cls, given: object) -> object:
        """Pydantic would build an error for each of a million unknown names."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            return dict(islice(given.items(), _MOST_FIELDS))
        return given


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


_ID_TEXT = {"type": "string", "minLength": 1, "maxLength": fields.MAX_ID_LENGTH}
_NUMBER = {"type": "number", "minimum": -fields.MAX_NUMBER, "maximum": fields.MAX_NUMBER}

Id = Annotated[
    str, PlainValidator(fields.clean_id), WithJsonSchema({"anyOf": [_ID_TEXT, {"type": "integer"}]})
]
TextId = Annotated[str, BeforeValidator(fields.clean_id), WithJsonSchema(_ID_TEXT)]
Number = Annotated[float, PlainValidator(fields.clean_number), WithJsonSchema(_NUMBER)]
Slug = Annotated[str, Field(pattern=NAME_PATTERN)]


class _IdConvertor(PathConvertor):
    """`{name:id}` takes the rest of the path. `{name:path}` would stop at a line break."""

    regex = r"[\s\S]*"


register_url_convertor("id", _IdConvertor())
