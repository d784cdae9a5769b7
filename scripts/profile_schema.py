"""Print the JSON schema of a profile, for docs/schemas/profile.json."""

import json
from typing import Any

from buildcfg.profile import KEYS
from buildcfg.profile.keys import Key
from buildcfg.profile.model import FORMAT
from buildcfg.profile.values import Choice, Choices
from buildcfg.rules import rule_ids


def table(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": properties, **more}


def value_schema(key: Key) -> dict[str, Any]:
    if isinstance(key.read, Choices):
        return {"type": "array", "items": {"enum": list(key.read.values)}}
    if isinstance(key.read, Choice):
        return {"enum": list(key.read.values)}
    if key.is_list:
        return {"type": "array", "items": {"type": ["string", "integer"]}}
    return {"type": "string"}


def schema() -> dict[str, Any]:
    text = {"type": "string"}
    waiver = {"rule": {"enum": rule_ids()}, "path": text, "reason": text}
    top: dict[str, Any] = {
        "format": {"const": FORMAT},
        "extends": {"description": "A shipped profile, or a path relative to this file.", **text},
        "waive": {"type": "array", "items": table(waiver, required=["rule", "reason"])},
    }
    for key in KEYS:
        section, _, name = key.name.rpartition(".")
        properties = top.setdefault(section, table({}))["properties"] if section else top
        properties[name] = {"description": key.help, **value_schema(key)}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "buildcfg profile, in its canonical spellings",
        **table(top),
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
