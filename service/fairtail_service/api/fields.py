"""The field types that requests share. The rules themselves are those of imported files."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, WithJsonSchema
from starlette.convertors import PathConvertor, register_url_convertor

from fairtail.data import fields
from fairtail_service.storage.weights import NAME_PATTERN


class Closed(BaseModel, extra="forbid", frozen=True):
    """A misspelt name is an error, where it would otherwise be dropped in silence."""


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
