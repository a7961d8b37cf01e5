// Runs the installed plugin. Each order is a list of the client's events. It is answered, once the
// plugin has passed them on, with what the plugin has posted to the client since the last.
import children from "node:child_process";
import { readFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Socket } from "node:net";
import { createInterface } from "node:readline";

// The plugin gives the hook few variables, and it needs those that set its clock.
const { spawn } = children;
children.spawn = (hook, words, options) => spawn(hook, words, { ...options, env: { ...process.env, ...options.env } });
syncBuiltinESMExports();

const posts = [];
let onPassedOn;
const post = async (request) => ({ response: { ok: posts.push(request) > 0 } });
// The plugin works through its events in order, and looks up a session that it does not know.
const get = () => {
  onPassedOn();
  throw new Error("no such session");
};
const source = readFileSync(".config/opencode/plugins/echo.js").toString("base64");
const { Echo } = await import(`data:text/javascript;base64,${source}`);
const hooks = await Echo({ client: { session: { get }, _client: { post } }, directory: "/" });

const orders = new Socket({ fd: 1 });
for await (const line of createInterface({ input: orders })) {
  for (const event of JSON.parse(line)) await (event === "dispose" ? hooks.dispose() : hooks.event({ event }));
  await new Promise((resolve) => {
    onPassedOn = resolve;
    hooks.event({ event: { type: "session.compacted", properties: { sessionID: "unknown" } } });
  });
  orders.write(`${JSON.stringify(posts.splice(0))}\n`);
}
