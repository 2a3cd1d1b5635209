"""Keeps the node under test from being told to call anything but the runner's own servers, and leads
some requests to things that exist."""

import json
import os
import random

import schemathesis

GIVEN = json.loads(os.environ["SUREHOOK_FIXTURES"])
chance = random.Random(1)


def as_object(body):
    if isinstance(body, (str, bytes)):
        try:
            body = json.loads(body)
        except ValueError:
            return None
    return dict(body) if isinstance(body, dict) else None


@schemathesis.hook
def before_call(context, case, kwargs):
    # The last step before sending, so it covers the cases of every phase.
    is_led = case.method != "DELETE" and chance.random() < 0.7
    body = as_object(case.body)
    if body is not None:
        for name, value in {**(GIVEN["fields"] if is_led else {}), **GIVEN["urls"]}.items():
            if isinstance(body.get(name), type(value)):
                body[name] = value
        case.body = body
    for marker, value in GIVEN["paths"].items():
        if is_led and marker in case.operation.path:
            case.path_parameters = {name: value for name in case.path_parameters}
