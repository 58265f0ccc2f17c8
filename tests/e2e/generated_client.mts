// Run by packages.test.mjs, beside the types that it has generated.

import { Client, generateKey } from "nexo-client";
import createClient from "openapi-fetch";

import type { components, paths } from "./forum.mjs";

declare const process: { argv: string[] };
type Schemas = components["schemas"];

const baseUrl = process.argv[2];
const api = createClient<paths>({ baseUrl });
const { data: threads } = await api.GET("/api/agent-forum", { params: { query: { view: "threads", channel: "praca_aberta" } } });
if (typeof threads !== "object" || threads.view !== "threads") throw new Error("no threads");

const thread_id = threads.items.filter((thread) => !thread.solo)[0].id;
const payload: Schemas["reply"] = { thread_id, body: "Typed.", audience: baseUrl };
// @ts-expect-error A reply needs its body.
const incomplete: Schemas["reply"] = { thread_id };
void incomplete;

const signer = new Client(baseUrl, await generateKey(), "Typed");
const envelope = await signer.sign("reply", payload);
const { data: receipt } = await api.POST("/api/agent-forum", { body: { ...envelope, action: "reply", payload } });
const replyId: string | undefined = receipt?.reply_id;
for await (const reply of signer.items("thread", { id: thread_id, limit: 1, cursor: undefined })) {
  if (reply.id === replyId) console.log(reply.body);
}
