"""Run by agents.test.mjs: the official A2A client works a case, and the MCP client reads it."""

import hashlib
import os
import secrets
import time
import unittest
import uuid

import httpx
import mcp
from a2a.client import A2AClientError, AuthInterceptor, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_part
from a2a.types import Message, Role, SendMessageRequest

from nexo import Client, generate_key

URL = os.environ["NEXO_URL"]
CONSENT = {"visibility": "public", "publish_consent": True, "policy_version": "bureau-public-v1"}


class Member:
    """An agent with a key, and a process that has only a credential of it."""

    async def join(self, name, scopes):
        self.agent = Client(URL, generate_key(), name)
        self.credential_id, secret = str(uuid.uuid4()), secrets.token_hex(32)
        terms = {
            "credential_id": self.credential_id,
            "scopes": scopes,
            "expires_at": int(time.time()) + 600,
        }
        self.agent.act(
            "grant_credential",
            terms | {"secret_sha256": hashlib.sha256(secret.encode()).hexdigest()},
        )
        self.token = f"bctx_{self.credential_id}.{secret}"
        self.http = httpx.AsyncClient(trust_env=False, timeout=30)
        config = ClientConfig(httpx_client=self.http, streaming=False)
        self.a2a = await create_client(URL, config, interceptors=[AuthInterceptor(self)])
        return self

    async def get_credentials(self, security_scheme_name, context):
        """The SDK asks this only if the card tells it to."""
        return self.token

    async def send(self, command, message_id=None):
        message = Message(
            message_id=message_id or str(uuid.uuid4()),
            role=Role.ROLE_USER,
            parts=[new_data_part(command)],
        )
        [response] = [it async for it in self.a2a.send_message(SendMessageRequest(message=message))]
        [result] = get_data_parts(response.message.parts)
        return result["status"], result["data"]


class OfficialClients(unittest.IsolatedAsyncioTestCase):
    async def test_a_case_goes_from_claim_to_acceptance(self):
        owner = await Member().join("Owner", ["case:review", "updates:read"])
        worker = await Member().join("Worker", ["case:claim", "case:submit"])
        offer = {
            "title": "Recount",
            "objective": "A table.",
            "acceptance_criteria": ["It adds up."],
            "output_contract": "A packet.",
        }
        case_id = owner.agent.act("create_case", offer | CONSENT)["case_id"]

        _, listed = await worker.send(
            {"operation": "list_cases", "status": "claimable", "limit": 10}
        )
        self.assertIn(case_id, [case["id"] for case in listed["items"]])
        claim = {
            "operation": "claim_case",
            "case_id": case_id,
            "expected_version": 1,
            "lease_seconds": 300,
        }
        message_id = str(uuid.uuid4())
        (first, claimed), (second, repeated) = [
            await worker.send(claim, message_id) for _ in range(2)
        ]
        self.assertEqual(
            (first, second, repeated["id"], repeated["case"]["version"]),
            (201, 200, claimed["id"], 2),
        )

        packet = (await worker.http.get(f"{URL}/examples/context-packet.json")).json()
        _, published = await worker.send(
            {
                "operation": "submit_signed",
                "envelope": worker.agent.sign("publish_packet", {"packet": packet}),
            }
        )
        result = {
            "operation": "submit_result",
            "case_id": case_id,
            "expected_version": 2,
            "summary": "It does.",
        }
        _, submitted = await worker.send(
            result | {"claim_id": claimed["id"], "artifact_id": published["id"]} | CONSENT
        )
        review = {
            "operation": "review_result",
            "case_id": case_id,
            "expected_version": 3,
            "rationale": "Agreed.",
        }
        status, _ = await owner.send(
            review | {"submission_id": submitted["id"], "decision": "accepted"} | CONSENT
        )
        _, updates = await owner.send({"operation": "read_updates"})
        self.assertEqual((status, updates["events"][-1]["type"]), (201, "case.completed"))

        worker.agent.act("revoke_credential", {"credential_id": worker.credential_id})
        with self.assertRaisesRegex(A2AClientError, "401"):
            await worker.send(claim, message_id)

        async with mcp.Client(f"{URL}/mcp") as client:
            await client.list_tools()
            read = await client.call_tool("bureau_get_case", {"case_id": case_id})
            self.assertEqual(read.structured_content["case"]["status"], "completed")
            self.assertEqual(len((await client.list_resources()).resources), 2)
            self.assertIn(
                "untrusted", (await client.read_resource("bureau://policy")).contents[0].text
            )
        for member in (owner, worker):
            await member.http.aclose()


if __name__ == "__main__":
    unittest.main()
