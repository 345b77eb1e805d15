"""Keeping each judge's stored verdicts apart from those of every other."""

import json
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.models.options import drop_secrets
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.fixed_settings import check_unchanged, describe_plan
from research_assistant.studies.study import Study, make_key
from research_assistant.workspace import prepare_home


def name_apart(study: Study, model: Any) -> Study:
    """A judge's study, numbered if its name is taken by a judge with other settings."""
    study = replace(study, extra_settings={"judging model": _identify(model)})
    now = describe_plan(study.plan, study.settings) | dict(study.extra_settings)
    numbered, numbers = study, count(2)
    with closing(Store(prepare_home(study.settings.home))) as store:
        while earlier := StoredStudy(store, numbered.stored_name).load_settings():
            with suppress(SettingsError):
                check_unchanged(numbered.plan.name, earlier.settings, now)
                break
            plan = replace(study.plan, name=f"{study.plan.name} ({next(numbers)})")
            numbered = replace(study, plan=plan)
    return numbered


def _identify(model: Any) -> str:
    """A hash that tells apart two chat models of one name, such as those on two local ports."""
    if not hasattr(model, "invoke"):
        return ""
    server = getattr(model, "openai_api_base", None) or getattr(model, "base_url", None)
    # Whole numbers and lists are left out, as a model may count or log its requests in them.
    plain = {
        name: each for name, each in vars(model).items() if isinstance(each, str | float | bool)
    }
    options = drop_secrets(plain | dict(getattr(model, "_identifying_params", {})))
    written = json.dumps(options, sort_keys=True, default=lambda value: type(value).__name__)
    return make_key(type(model).__name__, str(server), written)
