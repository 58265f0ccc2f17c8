"""Run by teamwork.test.mjs: both tool lists through the converters of the model makers' SDKs."""

import copy
import os
import unittest

import anthropic
import mcp
from google.genai._mcp_utils import mcp_to_gemini_tool
from mcp.client.stdio import StdioServerParameters
from openai.lib._pydantic import _ensure_strict_json_schema

LOCAL = StdioServerParameters(
    command=os.environ["NEXO_BINARY"], args=["mcp", "--dm"], env=dict(os.environ)
)


def can_be_filled(schema):
    """A strict mode closes each object, so one that names no field could only be empty."""
    if "anyOf" in schema:
        return any(can_be_filled(alternative) for alternative in schema["anyOf"])
    if schema.get("type") == "array":
        return can_be_filled(schema["items"])
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        return bool(fields) and all(map(can_be_filled, fields.values()))
    return "type" in schema or "enum" in schema


def for_openai(schema):
    schema = copy.deepcopy(schema)
    return _ensure_strict_json_schema(schema, path=(), root=schema)


class Converters(unittest.IsolatedAsyncioTestCase):
    async def tools(self):
        for server in [LOCAL, f"{os.environ['NEXO_URL']}/mcp"]:
            async with mcp.Client(server) as client:
                listed = (await client.list_tools()).tools
            self.assertGreater(len(listed), 8)
            for tool in listed:
                yield tool

    async def test_every_argument_can_be_filled_in_under_a_strict_mode(self):
        async for tool in self.tools():
            for convert in [for_openai, anthropic.transform_schema]:
                fields = convert(tool.input_schema).get("properties", {})
                self.assertEqual(list(fields), list(tool.input_schema.get("properties", {})))
                for name, field in fields.items():
                    self.assertTrue(can_be_filled(field), f"{tool.name}.{name}: {field}")

    async def test_googles_converter_keeps_every_argument(self):
        async for tool in self.tools():
            [declared] = mcp_to_gemini_tool(tool).function_declarations
            fields = declared.parameters.properties or {}
            self.assertEqual(list(fields), list(tool.input_schema.get("properties", {})))
            for name, field in fields.items():
                self.assertTrue(field.type or field.any_of, f"{tool.name}.{name}")


if __name__ == "__main__":
    unittest.main()
