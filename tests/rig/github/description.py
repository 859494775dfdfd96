"""Holds the fake GitHub's traffic to GitHub's own OpenAPI description.

The path, method, query, status and every field must be described, with the described type and
values. A request must have its required fields; an answer may leave fields out, but invent none.
Error answers are not checked, since the description lists few of them.
"""

import json
import re
from functools import cache

from openapi_schema_validator import OAS30Validator

from tests.rig import needs

PACKAGE = "@octokit/openapi"


@cache
def description():
    folder = needs.npm_package(PACKAGE)
    return folder and json.loads((folder / "generated/api.github.com.json").read_bytes())


def violations(request, path, answer):
    """What is wrong with one exchange; `path` is the request's, less any /api/v3."""
    template = find_template(request.method.lower(), path)
    if template is None:
        return ["no such operation"]
    operation = (template, request.method.lower())
    found = list(query_violations(operation, request.query))
    if request.body:
        found += errors(validator(*operation, "request"), request.json)
    if answer.status < 400:
        if str(answer.status) not in look_up(*operation)["responses"]:
            return [*found, f"no such status: {answer.status}"]
        if answer.body is not None and not isinstance(answer.body, bytes):
            found += errors(validator(*operation, str(answer.status)), answer.body)
    return found


def errors(checker, value):
    return [f"{error.json_path}: {error.message[:300]}" for error in checker.iter_errors(value)]


def query_violations(operation, query):
    parameters = map(resolved, look_up(*operation).get("parameters", []))
    described = {each["name"]: resolved(each["schema"]) for each in parameters if each["in"] == "query"}
    for name, value in query.items():
        if name not in described or value not in described[name].get("enum", [value]):
            yield f"no such parameter: {name}={value}"


def look_up(template, method):
    return description()["paths"][template][method]


@cache
def templates(method, slashes):
    """Paths with their patterns, the most literal first: /issues/events before /issues/{number}."""
    paths = [path for path, item in description()["paths"].items() if method in item]
    fitting = sorted((path for path in paths if path.count("/") == slashes), key=lambda path: path.count("{"))
    return [(path, re.compile(re.sub(r"\{.*?\}", "[^/]+", path))) for path in fitting]


def find_template(method, path):
    return next(
        (each for each, pattern in templates(method, path.count("/")) if pattern.fullmatch(path)), None
    )


@cache
def validator(template, method, part):
    operation = look_up(template, method)
    holder = resolved(operation["requestBody"] if part == "request" else operation["responses"][part])
    schema = closed(holder["content"]["application/json"]["schema"], keep_required=part == "request")
    return OAS30Validator(schema, format_checker=OAS30Validator.FORMAT_CHECKER)


def resolved(node):
    while "$ref" in node:
        _, *steps = node["$ref"].split("/")
        node = description()
        for step in steps:
            node = node[step]
    return node


def closed(schema, keep_required):
    """The schema with its references laid in, and with no room for fields that it does not name."""
    schema = {key: value for key, value in resolved(schema).items() if key != "discriminator"}
    for part in map(resolved, schema.pop("allOf", [])):
        fields = {**part.get("properties", {}), **schema.get("properties", {})}
        schema = {**part, **schema, "properties": fields}
    if not keep_required:
        schema.pop("required", None)
    if schema.get("nullable") and "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    if choices := schema.pop("oneOf", None) or schema.get("anyOf"):
        schema["anyOf"] = [closed(choice, keep_required) for choice in choices]
    if "items" in schema:
        schema["items"] = closed(schema["items"], keep_required)
    if fields := schema.get("properties"):
        schema["properties"] = {name: closed(field, keep_required) for name, field in fields.items()}
        schema["additionalProperties"] = False
    return schema
