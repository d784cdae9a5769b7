"""A plan as JSON, for tools."""

import json

from buildcfg.plan import Plan, Setting
from buildcfg.profile import to_dict


def to_json(plan: Plan) -> str:
    document = {
        "version": 1,
        "project": plan.project,
        "profile": to_dict(plan.profile),
        "decisions": [
            {"name": name, "value": decision.text, "reason": decision.reason}
            for name, decision in plan.decisions.made()
        ],
        "settings": [_setting(setting) for setting in plan.settings],
        "warnings": [vars(finding) for finding in plan.warnings],
    }
    return json.dumps(document, indent=2) + "\n"


def _setting(setting: Setting) -> dict[str, object]:
    value = {"value": None, "found": setting.value} if setting.found else {"value": setting.value}
    return {"name": setting.name, **value, "formats": setting.formats, "reason": setting.reason}
