"""The recipes' JSON Schema, with python-jsonschema as the judge."""

import json
from pathlib import Path

import jsonschema

SCHEMA = json.loads((Path(__file__).parents[3] / "packaging/recipe.schema.json").read_text())


def faults_of(recipe):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    return [fault.message for fault in jsonschema.Draft7Validator(SCHEMA).iter_errors(recipe)]
