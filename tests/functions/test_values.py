"""Arguments and results go through JSON, and come back as their hints say."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict, TypeVar
from uuid import UUID

import pydantic
import pytest

import workly

ID = UUID("7f9c2ba4-e88f-4d7c-9a3b-1c2d3e4f5a6b")
NOON = datetime(2030, 1, 2, 12, 0, 0, 123456, UTC)
Item = TypeVar("Item")
UserId = NewType("UserId", UUID)


class Plan(enum.Enum):
    FREE = "free"
    PRO = "pro"


class Price(enum.Enum):
    LOW = Decimal("1.50")


@dataclass(frozen=True)
class Line:
    sku: UUID
    price: Decimal = Decimal(0)


@dataclass
class Tree:
    lines: list[Line]
    children: "list[Tree]" = field(default_factory=list)
    size: int = field(init=False, default=0)


class Order(pydantic.BaseModel, strict=True):
    order_id: UUID = pydantic.Field(alias="orderId")
    placed: date


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


class Filter(TypedDict):
    since: date
    plan: NotRequired[Plan]


class Point(NamedTuple):
    at: date
    amount: Decimal


def echo_of(app, hint):
    def echo(value):
        return value

    echo.__annotations__ = {"value": hint, "return": hint}
    return app.task(echo)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (UUID, ID),
        (UserId, ID),
        (datetime, NOON),
        (datetime, NOON.replace(tzinfo=None)),
        (date, NOON.date()),
        (time, time(3, 4)),
        (timedelta, timedelta(days=1, microseconds=5)),
        (Decimal, Decimal("0.10000000000000000000000010")),
        (Plan, Plan.PRO),
        (Price, Price.LOW),
        (int, 2**80),
        (float, 0.1),
        (bool, False),
        (str, "Zoë \0 \ud83d"),
        (Line, Line(ID, Decimal("9.90"))),
        (Tree, Tree([], [Tree([Line(ID)])])),
        (Order, Order(orderId=ID, placed=NOON.date())),
        (Filter, {"since": NOON.date(), "plan": Plan.FREE}),
        (Point, Point(NOON.date(), Decimal(1))),
        (list[Order], [Order(orderId=ID, placed=NOON.date())]),
        (Sequence[UUID], [ID]),
        (set[Plan], {Plan.FREE}),
        (frozenset[Line], frozenset([Line(ID)])),
        (tuple[int, UUID], (1, ID)),
        (tuple[date, ...], (NOON.date(),)),
        (dict[UUID, list[Decimal]], {ID: [Decimal(1)]}),
        (Mapping[int, Plan], {7: Plan.PRO}),
        (UUID | None, None),
        (UUID | None, ID),
        (datetime | date, NOON.date()),
        (date | datetime, NOON),
        (Line | Tree, Tree([])),
        (Literal["a", 1], 1),
        (Annotated[UUID, "a note"], ID),
        ("list[Line]", [Line(ID)]),
        (Any, {"a": [1, None]}),
    ],
    ids=ascii,
)
def test_a_value_arrives_and_returns_as_it_was(app, memory, hint, value):
    handle = echo_of(app, hint).enqueue(value)
    assert repr(memory.enqueued[0].arguments["value"]) == repr(handle.result()) == repr(value)


def looped():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("hint", "value", "said"),
    [
        (UUID, 42, "value: expected a UUID"),
        (UUID, "not one", "value: expected a UUID"),
        (int, True, "value: expected an integer"),
        (int, "1", "value: expected an integer"),
        (Decimal, "much", "value: expected a decimal number"),
        (date, NOON, "value: expected a date"),
        (Plan, "gold", 'value: expected one of "free", "pro"'),
        (UUID | None, 1, "value: expected a UUID, or expected null"),
        (Line | None, {"sku": 1}, "value.sku: expected a UUID"),
        (Tree, Tree([Line(ID), Line(5)]), "value.lines[1].sku: expected a UUID"),
        (Line, {"sku": ID, "colour": 1}, "value.colour: Line has no such field"),
        (Filter, {}, "value.since: it is missing"),
        (Order, {"order_id": ID}, "value.placed: Field required"),
        (tuple[int, int], [1], "value: expected a list of 2"),
        (dict[int, int], {"a": 1}, "value: expected an integer for a key"),
        (Any, object(), "value: a value of type object cannot be sent"),
        (Any, [b"bytes"], "value[0]: a value of type bytes cannot be sent"),
        (float, float("nan"), "value: JSON has no nan"),
        (Any, {(1, 2): 3}, "value: a key of type tuple cannot be sent"),
        (Any, looped(), "value: it contains itself"),
        (Login, Login(password="hunter2"), "value: it holds a secret"),
        (complex, 1, "value: its type, complex, cannot be made from JSON"),
        ("Missing", 1, "value: its hint cannot be read, since name 'Missing' is not defined"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_sent_raises_at_the_enqueue_and_names_the_argument(app, memory, hint, value, said):
    with pytest.raises(TypeError) as refusal:
        echo_of(app, hint).enqueue(value)
    assert str(refusal.value).startswith(f"echo: argument {said}")
    assert memory.enqueued == []


def test_every_kind_of_parameter(app, memory):
    @app.task
    def take(ctx: "workly.Context", a: int, /, b: UUID = ID, *more: date, self: Plan, **rest: Decimal) -> str:
        return repr((ctx.attempt, a, b, more, self, rest))

    few = take.enqueue(1, self=Plan.PRO)
    many = take.enqueue(1, ID, NOON.date(), self=Plan.PRO, tax=Decimal(2))
    assert few.result() == repr((1, 1, ID, (), Plan.PRO, {}))
    assert many.result() == repr((1, 1, ID, (NOON.date(),), Plan.PRO, {"tax": Decimal(2)}))
    assert memory.enqueued[0].arguments == {"a": 1, "self": Plan.PRO}
    with pytest.raises(TypeError, match=r"take: missing a required .*argument: 'self'"):
        take.enqueue(1)


def test_a_result_that_cannot_be_sent_fails_without_doing_the_work_again(app, memory):
    handle = app.task(name="odd")(lambda: object()).enqueue()
    with pytest.raises(workly.TaskFailed, match="ResultNotKept") as failed:
        handle.result()
    assert "the result: a value of type object" in str(failed.value.__cause__)
    assert memory.enqueued[0].attempt_count == 1


def test_a_result_that_does_not_fit_its_hint_stays_json(app, memory):
    @app.task
    def sloppy() -> UUID:
        return ["no", "id"]

    assert sloppy.enqueue().result() == ["no", "id"]


def test_keywords_keep_their_order_and_cannot_replace_another_argument(app, memory):
    take = app.task(name="take")(lambda a, /, *rest, **keywords: "".join(keywords))
    assert take.enqueue(1, **dict.fromkeys("zbyxcwdv")).result() == "zbyxcwdv"
    for name in ("a", "rest"):
        with pytest.raises(TypeError, match=f"argument {name}: a keyword cannot"):
            take.enqueue(1, 2, **{name: [3]})


class Charge(pydantic.BaseModel):
    order: int
    note: Any = None
    session: object = pydantic.Field(None, exclude=True)


class Refund(Charge):
    amount: int


class Cents(pydantic.BaseModel):
    amount: Annotated[int, pydantic.AfterValidator(lambda euros: 100 * euros)]


@pydantic.dataclasses.dataclass
class Aliased:
    user_id: int = pydantic.Field(0, alias="userId")


class Page(pydantic.BaseModel, Generic[Item]):
    items: list[Item]
    source: pydantic.HttpUrl = "https://example.com"


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Charge | Refund, Refund(order=1, amount=5)),
        (list[Charge] | list[Refund], [Refund(order=1, amount=5)]),
        (Page[int] | dict, Page[int](items=[1], source="https://example.org")),
    ],
)
def test_a_union_takes_the_record_that_has_just_those_keys(app, memory, hint, value):
    assert echo_of(app, hint).enqueue(value).result() == value


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_a_generic_model_and_a_default_that_was_not_validated_are_no_change(app, memory):
    assert echo_of(app, Page[UUID]).enqueue(Page(items=[ID])).result().items == [ID]


def test_what_a_model_leaves_out_or_has_no_hint_for_is_no_change(app, memory):
    arrived = echo_of(app, Charge).enqueue(Charge(order=1, note=[ID], session=object())).result()
    assert arrived == Charge(order=1, note=[str(ID)])


@pytest.mark.parametrize(
    ("hint", "value", "said"),
    [
        (list[Charge], [Refund(order=1, amount=5)], r"\[0\]: a Refund would arrive as a Charge"),
        (dict[str, Cents], {"net": Cents(amount=5)}, r"\.amount: it would arrive changed"),
        (Aliased, Aliased(userId=7), r"\.user_id: it would arrive changed"),
    ],
)
def test_a_record_that_would_arrive_changed_is_refused(app, memory, hint, value, said):
    with pytest.raises(TypeError, match=said):
        echo_of(app, hint).enqueue(value)
