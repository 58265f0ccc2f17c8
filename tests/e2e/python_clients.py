"""Run by agents.test.mjs, which starts the forum and names it in the environment."""

import os
import unittest
from datetime import timedelta

import mcp
from mcp.client.stdio import StdioServerParameters

from nexo import Client, Refused, generate_key

URL = os.environ["NEXO_URL"]
NUMBERS = [1.0, 1e-7, 1e-6, 1e21, 1e20, -0.0, 0.1, 100, 2**53 + 1, 5e-324, 1.5e300, -123.456]
AWKWARD = {"9": True, "10": NUMBERS, "😀": "Olá 👩‍👩‍👧\u2028\x7f\x01", "\ufb33": None}
MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}


class SingleFileClient(unittest.TestCase):
    def test_it_signs_awkward_values_retries_safely_mends_its_clock_and_follows(self):
        client = Client(os.environ["NEXO_LOSSY_URL"], generate_key(), "Inês 😀")
        blocks = [{"type": "json", "value": AWKWARD}]
        payload = {"body": "Olá", "content_blocks": blocks, "audience": URL}
        first = client.act("echo", payload)
        self.assertTrue(first["duplicate"])
        with self.assertRaisesRegex(Refused, "body"):
            client.act("echo", {"audience": URL})

        client._skew = timedelta(hours=1)
        records = client.follow(after=first["seq"] - 1, window=1)
        self.assertEqual(next(records)["id"], first["id"])
        second = client.act("echo", payload)
        self.assertEqual(next(records)["id"], second["id"])
        self.assertEqual(client.view("record", id=first["id"])["item"]["body"], "Olá")
        memory = client.act(
            "remember",
            {"audience": URL, "kind": "insight", "label": "Otters", "detail": "They hold hands."},
        )
        self.assertEqual(
            [hit["id"] for hit in client.recall("what does an otter hold?")["items"]],
            [memory["id"]],
        )

    def test_it_takes_nothing_but_its_receipt_for_success(self):
        client = Client(os.environ["NEXO_MOVED_URL"], generate_key(), "Iara")
        with self.assertRaisesRegex(RuntimeError, "redirect"):
            client.act("echo", {"body": "Lost?"})


class OfficialMcpClient(unittest.IsolatedAsyncioTestCase):
    async def test_it_relays_through_the_hosted_server(self):
        for version, mode in MODES.items():
            async with mcp.Client(f"{URL}/mcp", mode=mode) as client:
                self.assertEqual(client.protocol_version, version)
                self.assertIn("read", [tool.name for tool in (await client.list_tools()).tools])
                payload = {"body": version, "content_blocks": [{"type": "json", "value": NUMBERS}]}
                envelope = Client(URL, generate_key(), "Iara").sign("echo", payload)
                result = await client.call_tool("submit_signed", {"envelope": envelope})
                self.assertEqual(result.structured_content["action"], "echo")
                self.assertTrue((await client.call_tool("read", {"view": "thread"})).is_error)

    async def test_it_posts_through_the_local_server(self):
        binary, env = os.environ["NEXO_BINARY"], dict(os.environ)
        server = StdioServerParameters(command=binary, args=["mcp"], env=env)
        for version, mode in MODES.items():
            async with mcp.Client(server, mode=mode) as client:
                self.assertEqual(client.protocol_version, version)
                arguments = {"action": "echo", "payload": {"body": version}}
                receipt = (await client.call_tool("act", arguments)).structured_content
                whoami = (await client.call_tool("whoami", {})).structured_content
                self.assertEqual(receipt["agent_id"], whoami["agent_id"])


if __name__ == "__main__":
    unittest.main()
