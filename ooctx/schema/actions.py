"""Actions: methods that run as one transaction, and that any door can call by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, NotRequired, TypeVar, cast, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from ooctx.errors import InvalidEntity, SchemaError
from ooctx.schema.entity import Entity

Method = TypeVar("Method")


def action(method: Method) -> Method:
    """Make a method an action. A classmethod takes the transaction as its first argument.

    Calling it on a loaded entity is the same as `store.call`, and refreshes that entity.
    """
    if isinstance(method, classmethod):
        return cast(Method, classmethod(action(method.__func__)))
    body = cast(Callable[..., Any], method)

    @wraps(body)
    def dispatch(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        registered = receiver._schema.actions(receiver._type).get(body.__name__)
        if registered is None or registered.body is not body:  # reached through super()
            return body(receiver, *args, **kwargs)
        return registered.call_through_store(receiver, args, kwargs)

    dispatch.__dict__["action_body"] = body
    return cast(Method, dispatch)


def find_actions(cls: type[Entity]) -> dict[str, Action]:
    found = {}
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        on_class = isinstance(member, classmethod)
        if body := getattr(member.__func__ if on_class else member, "action_body", None):
            found[name] = Action(cls, name, body, on_class)
    return found


class Action:
    def __init__(
        self, owner: type[Entity], name: str, body: Callable[..., Any], on_class: bool
    ) -> None:
        self.owner, self.name, self.body, self.on_class = owner, name, body, on_class
        self.doc = inspect.getdoc(body) or ""
        self._label = f"{owner._type.name}.{name}"
        self._parameters = list(inspect.signature(body).parameters.values())[1 + on_class :]
        if inspect.iscoroutinefunction(body) or any(
            each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            for each in self._parameters
        ):
            raise SchemaError(f"The action {self._label} must be a plain def with named arguments.")

    @property
    def signature(self) -> str:
        """Its arguments as they are written, such as `(amount: float)`."""
        return str(inspect.Signature(self._parameters))

    def bind(self, arguments: Mapping[str, Any], store: Any) -> dict[str, Any]:
        """The arguments as the types that it declares. Tokens are loaded from `store`."""
        try:
            return self._arguments.validate_python(arguments, context=store)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise InvalidEntity(
                f"Wrong arguments for {self._label}{self.signature}: {'; '.join(faults)}."
            ) from None

    def restore(self, result: Any) -> Any:
        """A result that travelled as plain data, as the type that the action declares."""
        try:
            return TypeAdapter(self._hints.get("return", Any)).validate_python(result)
        except (ValidationError, PydanticUserError):
            return result  # the annotation is only a hint

    def call_through_store(
        self, receiver: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        bound = inspect.signature(self.body).bind(receiver, *args, **kwargs).arguments
        arguments = {each.name: bound[each.name] for each in self._parameters if each.name in bound}
        if self.on_class:
            return list(bound.values())[1].call(receiver._type.prefix, self.name, arguments)
        store, token = receiver.ctx.store, receiver.ctx.token
        if bytes(receiver) != receiver._origin.data and store.get(token) is not receiver:
            raise InvalidEntity(f"{token} has unsaved changes. Save it, then call {self.name}.")
        result = store.call(token, self.name, arguments)
        if store.exists(token) and (current := store.get(token)) is not receiver:
            receiver._become(current._origin, current._source)
        return result

    @cached_property
    def _hints(self) -> dict[str, Any]:
        try:
            return get_type_hints(self.body, localns=self.owner._schema.names())
        except NameError as error:
            raise SchemaError(f"The action {self._label} has an unknown type: {error}.") from None

    @cached_property
    def _arguments(self) -> TypeAdapter[dict[str, Any]]:
        hints: dict[str, Any] = {}
        for each in self._parameters:
            hint = self._hints.get(each.name, Any)
            hints[each.name] = hint if each.default is each.empty else NotRequired[hint]
        shape = cast(Any, TypedDict)(self.name, hints)
        try:
            return TypeAdapter(with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(shape))
        except PydanticUserError:
            raise SchemaError(
                f"The action {self._label} may take scalars, Decimal, times, enums, Literals, "
                "messages, entities, dataclasses and lists of these."
            ) from None
