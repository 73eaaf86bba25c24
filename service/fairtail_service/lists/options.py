"""What a request for a list may say, the `ListSpec` that it resolves to, and what it gets back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from starlette.datastructures import QueryParams

from fairtail.data.fields import MAX_CATEGORIES, clean_categories
from fairtail.errors import BadInput
from fairtail.ranking.ranker import Query, Source
from fairtail.ranking.rules import NO_RULES, Rules, parse_rules
from fairtail.ranking.weights import Scale
from fairtail_service.api import limits
from fairtail_service.api.fields import Closed, Id, Slug, TextId, as_list
from fairtail_service.bias.list_ids import ArmKey
from fairtail_service.settings import Settings
from fairtail_service.state.placements import Placements
from fairtail_service.state.tail_target import TailTarget
from fairtail_service.storage.placements import Options, no_placement

_REPEATABLE = ("category", "exclude", "where", "max_per", "pin")
_RULE_OPTIONS = frozenset(Rules._fields)
_NO_ARM: Options = {}


Pair = Annotated[str, Field(max_length=400)]


class PlacementOptions(Closed):
    """The options that can be stored under a name."""

    k: int = Field(10, ge=1, le=limits.K, description="How many items.")
    alpha: float | None = Field(
        None,
        ge=0,
        le=1,
        allow_inf_nan=False,
        description="0 ranks by relevance alone, 1 by the weights. Default: `default_alpha`.",
    )
    weights: str | None = Field(
        None,
        max_length=400,
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.,: -]*$",
        description="`popularity`, `coverage`, `value`, an upload, or a mix such as "
        "`value:2,popularity:1`. Default: `default_weights`.",
    )
    scale: Scale = Field("rank", description="`raw` mixes unscaled scores and weights.")
    offset: int = Field(0, ge=0, le=limits.OFFSET, description="How many items to skip.")
    category: Annotated[
        list[TextId],
        Field(max_length=MAX_CATEGORIES, description="Only items in one of these."),
        BeforeValidator(as_list),
        AfterValidator(lambda names: list(clean_categories(names))),
    ] = Field([])
    exclude: Annotated[
        list[TextId],
        Field(max_length=limits.LISTED_IDS, description="Ids of items to leave out."),
        BeforeValidator(as_list),
    ] = Field([])
    min_value: float | None = Field(None, allow_inf_nan=False, description="The lowest price.")
    max_value: float | None = Field(None, allow_inf_nan=False, description="The highest price.")
    where: Annotated[
        list[Pair],
        Field(max_length=limits.RULES, description="Only items with this, such as `brand:Acme`."),
        BeforeValidator(as_list),
    ] = Field([])
    max_per: Annotated[
        list[Pair],
        Field(max_length=limits.CAPS, description="A cap, such as `brand:2` or `category:2`."),
        BeforeValidator(as_list),
    ] = Field([])
    pin: Annotated[
        list[TextId],
        Field(max_length=limits.RULES, description="Ids of items that lead the list, in order."),
        BeforeValidator(as_list),
    ] = Field([])
    only_liked: bool = Field(False, description="Buy it again: only what this user likes.")
    personal: bool = Field(True, description="False gives what is popular now, whoever asks.")
    include_seen: bool | None = Field(None, description="Default: `default_include_seen`.")
    explain: bool = Field(False, description="Say why each item is there.")
    tag: Slug | None = Field(None, description="For `/metrics/bias`. Default: the placement.")
    preview: bool = Field(False, description="Do not count this list. It gets no `list_id`.")

    def given(self) -> dict[str, Any]:
        """Those that somebody set. A null sets nothing."""
        return self.model_dump(exclude_unset=True, exclude_none=True)

    def rules(self) -> Rules:
        named = _RULE_OPTIONS & self.model_fields_set
        return parse_rules(**{name: getattr(self, name) for name in named}) if named else NO_RULES


class ListOptions(PlacementOptions):
    placement: Slug | None = Field(None, description="Start from that placement's options.")


class ListRequest(ListOptions):
    user_id: Id | None = None
    history: list[Id] = Field(
        [], max_length=limits.HISTORY, description="A session or a basket: item ids, oldest first."
    )
    candidates: list[Id] | None = Field(
        None, max_length=limits.LISTED_IDS, description="Rank only these items."
    )


class ListSpec(NamedTuple):
    """One list, fully specified: checked options, with the defaults filled in."""

    query: Query
    explain: bool
    tag: str | None
    preview: bool
    session: Sequence[str]
    placement: str | None
    options: ListOptions  # The request's own, though `at_alpha` may have moved on from its alpha.
    target: TailTarget | None  # If there is one, it chooses the alpha.
    in_arms: dict[ArmKey, ListSpec]  # Kept by the first list in each arm, for those after it.

    def at_alpha(self, alpha: float) -> ListSpec:
        """For a request that named an alpha: the same with another."""
        return ListSpec(self.query.at_alpha(alpha), *self[1:])

    def similar_to(self, item_id: str) -> ListSpec:
        query = replace(self.query, include_seen=False, similar=True)
        return self._replace(session=[item_id], query=query)


def options_of(query: QueryParams) -> ListOptions:
    """FastAPI's own reading fills in the defaults, which would then overrule a placement."""
    given: dict[str, Any] = {}
    for name in query:
        values = query.getlist(name)
        if name not in _REPEATABLE and len(values) > 1:
            raise BadInput(f"{name} is given twice, and takes one value.")
        given[name] = values if name in _REPEATABLE else values[0]
    return ListOptions.model_validate(given)


def resolve(
    request: ListOptions, settings: Settings, placements: Placements, arm: Options = _NO_ARM
) -> ListSpec:
    """The one place where options meet: the request's, an arm's, its placement's, the settings."""
    options, target = request, None
    if (name := request.placement) is not None:
        if (placement := placements.get(name)) is None:
            raise BadInput(no_placement(name))
        layers = placement.options, arm, request.given()
        chosen = {"tag": name, **layers[0], **layers[1], **layers[2]}
        # A page that leaves out its basket must not bring back what the merchandiser has banned.
        chosen["exclude"] = [item for layer in layers for item in layer.get("exclude", ())]
        chosen.pop("tail_share", None)
        options = request.model_copy(update=chosen)
        if "alpha" not in arm and request.alpha is None:
            target = placement.target
    posted = options if isinstance(options, ListRequest) else None
    include_seen = options.include_seen
    query = Query(
        k=options.k,
        alpha=settings.default_alpha if options.alpha is None else options.alpha,
        weights=options.weights or settings.default_weights,
        scale=options.scale,
        offset=options.offset,
        categories=options.category,
        exclude=options.exclude,
        candidates=posted.candidates if posted else None,
        include_seen=settings.default_include_seen if include_seen is None else include_seen,
        rules=options.rules(),
    )
    session = posted.history if posted else ()
    return ListSpec(
        query, options.explain, options.tag, options.preview, session, name, request, target, {}
    )


class ListedItem(BaseModel):
    """The fields after `score` come with `explain=true`."""

    item_id: str
    score: float = Field(description="`(1 - alpha) * relevance + alpha * weight`")
    title: str | None = None
    relevance: float | None = None
    weight: float | None = None
    popularity: int | None = None
    segment: Literal["head", "tail", "distant"] | None = None
    because: list[str] | None = Field(None, description="The liked items that raised it most.")
    parts: dict[str, float] | None = Field(None, description="What `relevance` adds up from.")
    on_trial: bool | None = Field(None, description="It is new, and gets a share of the slots.")


class RankedList(BaseModel):
    user_id: str | None
    list_id: str | None = Field(None, description="Send it back with events on these items.")
    experiment: str | None = Field(None, description="With `arm`, for a list in an experiment.")
    arm: str | None = None
    model_version: int
    alpha: float
    weights: str
    source: Source = Field(description="`popular` for someone of whom we know no like.")
    items: list[ListedItem]
