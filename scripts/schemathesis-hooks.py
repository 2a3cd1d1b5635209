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


def replacing(fields, values):
    """A field of the wrong type stays, to be refused."""
    if not isinstance(fields, dict):
        return fields
    return {**fields, **{name: value for name, value in values.items() if isinstance(fields.get(name), type(value))}}


def with_own_addresses(body):
    urls = GIVEN["urls"]
    body = replacing(body, urls)
    if "auth" in body:
        body["auth"] = replacing(body["auth"], {"token_url": urls["url"]})
    if isinstance(body.get("rpc_fallbacks"), list):
        body["rpc_fallbacks"] = [replacing(each, {"url": urls["rpc_url"]}) for each in body["rpc_fallbacks"]]
    if isinstance(body.get("destination"), dict):
        # Set even where they are left out, since the default is the real service.
        body["destination"] = {**body["destination"], **GIVEN["destinations"].get(str(body["destination"].get("type")), {})}
    return body


def existing(path, name, generated):
    if path.endswith(("/pull", "/ack", "/rotate-pull-token")):
        return GIVEN["pulled"]
    before = path.split("/{" + name + "}")[0]
    return next((value for end, value in GIVEN["paths"].items() if before.endswith(end)), generated)


@schemathesis.hook
def before_call(context, case, kwargs):
    # The last step before sending, so it covers the cases of every phase.
    is_led = chance.random() < 0.7
    body = as_object(case.body)
    if body is not None:
        # A pull may otherwise wait for a minute.
        case.body = with_own_addresses(replacing(body, {"wait_ms": 0, **(GIVEN["fields"] if is_led else {})}))
    if is_led and case.path_parameters:
        path = case.operation.path
        case.path_parameters = {name: existing(path, name, value) for name, value in case.path_parameters.items()}
    if case.method == "DELETE" and case.path_parameters:
        # Later requests need those things.
        last = case.operation.path.rsplit("{", 1)[1].split("}")[0]
        if case.path_parameters.get(last) in GIVEN["paths"].values():
            case.path_parameters = {**case.path_parameters, last: "missing"}
