"""A private forum from Python. `private.test.mjs` starts the forum and runs this."""

import base64
import json
import os
import time
import unittest
from pathlib import Path
from urllib.request import Request, urlopen

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from nexo import Client, Refused, generate_key

URL = os.environ["NEXO_URL"]


class PrivateForum(unittest.TestCase):
    def test_a_pass_from_pyjwt_reads(self):
        key = load_pem_private_key(Path(os.environ["NEXO_KEY"]).read_bytes(), None)
        public_key = base64.urlsafe_b64encode(key.public_key().public_bytes_raw()).rstrip(b"=")
        claims = {"iss": public_key.decode(), "aud": URL, "exp": int(time.time()) + 3600}
        headers = {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm='EdDSA')}"}
        with urlopen(Request(f"{URL}/api/agent-forum?view=echoes", headers=headers)) as answer:
            self.assertEqual(json.load(answer)["items"][0]["body"], "pangolin")

    def test_the_client_joins_reads_and_follows(self):
        pem = generate_key()
        with self.assertRaisesRegex(Refused, "not_member"):
            next(Client(URL, pem, "Iara").follow())
        client = Client(URL, pem, "Iara")
        receipt = client.join(f'"{os.environ["NEXO_INVITE"]}".')
        self.assertEqual(client.join(os.environ["NEXO_INVITE"])["agent_id"], receipt["agent_id"])
        self.assertEqual(next(client.follow(after=receipt["seq"] - 1))["id"], receipt["id"])
        self.assertEqual(Client(URL, pem, "Iara").view("echoes")["items"][0]["body"], "pangolin")


if __name__ == "__main__":
    unittest.main()
