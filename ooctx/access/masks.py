"""Takes the hidden fields out of a message, and puts them back after it was edited."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from ooctx.access.grants import Cover
from ooctx.errors import PermissionDenied
from ooctx.schema.codec import Codec
from ooctx.schema.fields import Field, Path, Values, dotted
from ooctx.schema.message import Message

Covering = Callable[[Path], Cover]


def hide(message: Message, cover: Covering, above: Path = ()) -> Message:
    """Unset, in place, what isn't covered. Fields from a newer schema may be sensitive too."""
    message._unknown_fields = b""
    for field in message._codec.message.fields.values():
        path = (*above, field)
        if cover(path) is Cover.NONE:
            vars(message)[field.attribute] = message._defaults[field.attribute]()
        elif cover(path) is Cover.SOME:
            for nested in _elements(field, getattr(message, field.attribute)).values():
                hide(nested, cover, path)
    return message


def restore(
    edited: Message, stored: Message, cover: Covering, named: Collection[Path], above: Path = ()
) -> None:
    """Give `edited` the hidden values of `stored`, but for those that the caller set or named."""
    edited._unknown_fields = stored._unknown_fields
    fields = edited._codec.message.fields.values()
    chosen = {f.oneof for f in fields if f.oneof and getattr(edited, f.attribute) is not None}
    for field in fields:
        path, name = (*above, field), field.attribute
        new, old = getattr(edited, name), getattr(stored, name)
        if cover(path) is Cover.NONE:
            if path in named:
                continue
            if field.oneof not in chosen and new == edited._defaults[name]():
                setattr(edited, name, old)
            elif field.many:
                raise PermissionDenied(
                    f"This role can't see {dotted(path)}, so it can only replace it, by update."
                )
            elif field.message and new is not None and old is not None:
                restore(new, old, cover, named, path)
        elif cover(path) is Cover.SOME:
            for mine, theirs in _counterparts(
                _elements(field, new), _elements(field, old), cover, path
            ):
                restore(mine, theirs, cover, named, path)


def edits(codec: Codec, old: Values, new: Values, above: Path = ()) -> Iterator[Path]:
    """The innermost fields that differ, and the lists, maps and messages that lost or gained."""
    for name, field in codec.message.fields.items():
        path = (*above, field)
        if old[name] == new[name] or repr(old[name]) == repr(new[name]):
            continue
        if field.message is None:
            yield path
            continue
        nested = codec.classes[field.message.full_name]._codec
        was, now, blank = (
            _elements(field, old[name]),
            _elements(field, new[name]),
            nested.values(b""),
        )
        # A single message may come into being through one of its fields.
        if was.keys() != now.keys() and (field.many or now.get(0, blank) == blank):
            yield path
        for key, values in now.items():
            yield from edits(nested, was.get(key, blank), values, path)


def _elements(field: Field, held: Any) -> dict[Any, Any]:
    if field.many:
        return dict(enumerate(held)) if field.repeated else held
    return {} if held is None else {0: held}


def _counterparts(
    new: dict[Any, Message], old: dict[Any, Message], cover: Covering, path: Path
) -> list[tuple[Message, Message]]:
    """Which stored element each edited one stands for, judged only by what the caller could see."""
    if not path[-1].repeated:
        return [(new[key], old[key]) for key in new if key in old]
    unmatched: dict[bytes, list[int]] = {}
    for position, element in old.items():
        unmatched.setdefault(bytes(hide(element._twin(), cover, path)), []).append(position)
    pairs, changed = [], []
    for position, element in new.items():
        if alike := unmatched.get(bytes(element)):
            pairs.append(
                (element, old[alike.pop(alike.index(position) if position in alike else 0)])
            )
        else:
            changed.append(position)
    gone = sorted(position for positions in unmatched.values() for position in positions)
    if changed and gone and gone != changed[: len(gone)]:
        raise PermissionDenied(
            f"{dotted(path)} has fields that this role can't see, and it isn't clear which "
            "elements they belong to now. Edit elements in one write, and move them in another."
        )
    return pairs + [(new[position], old[position]) for position in gone if changed]
