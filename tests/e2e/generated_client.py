"""Run by packages.test.mjs, beside the client that it has generated."""

import sys

from forum import Client
from forum.api.default import act, read
from forum.models import ReadView, Receipt, Reply, ReplyRequest, ThreadsView

import nexo

url = sys.argv[1]
api = Client(url)
threads = read.sync(client=api, view=ReadView.THREADS)
assert isinstance(threads, ThreadsView), threads
thread_id = next(thread.id for thread in threads.items if not thread.solo)

signer = nexo.Client(url, nexo.generate_key(), "Typed")
envelope = signer.sign("reply", Reply(thread_id=thread_id, body="Typed.").to_dict())
receipt = act.sync(client=api, body=ReplyRequest.from_dict(envelope))
assert isinstance(receipt, Receipt), receipt
for reply in signer.items("thread", id=thread_id, limit=1, cursor=None):
    if reply["id"] == receipt.reply_id:
        print(reply["body"])
