// Echo's plugin for OpenCode. `echo-ctl start` writes this file, and `echo-ctl uninstall` removes it.
//
// It runs inside the agent, so it prints nothing, throws nothing and is never waited for but at exit.
// OpenCode would not load a file that exports anything but the plugin.
import { spawn } from "node:child_process";
import net from "node:net";

// The installer fills these in.
const SETTINGS = { home: "", socket: "", hook: "", answers: false };

const STORE_MS = 1000;
const RETRY_MS = 250;
// After an error the session falls idle twice, with the last words and results in between.
const SECOND_IDLE_MS = 300;
const PANE_VARIABLES = /^(TMUX|TMUX_PANE|ZELLIJ_(PANE_ID|SOCKET_DIR)|XDG_RUNTIME_DIR|KITTY_(WINDOW_ID|LISTEN_ON))$/;
// The other events of these kinds are passed on, known or not.
const KINDS = /^(session|permission|question)\.(?!diff|next\.)/;

/** @typedef {Record<string, any>} Json */
/**
 * @typedef {object} Session
 * @property {string} id
 * @property {Json} [info] As OpenCode describes it.
 * @property {string} [prompt] The id of the user's last message.
 * @property {string} [model]
 * @property {boolean} [busy]
 * @property {boolean} [rejected] The user's last act was to reject a request.
 * @property {Json} [error]
 * @property {ReturnType<typeof setTimeout>} [ending]
 * @property {Set<string>} copies The ids of the messages that a fork has copied.
 * @property {Map<string, Json>} calls The tool parts whose start has been reported, by `keyOf`.
 * @property {Map<string, Json>} inputs What each call really runs with, as other plugins leave it.
 * @property {Map<string, Json>} requests The open ones, by id.
 */

const variables = Object.fromEntries(Object.entries(process.env).filter(([name]) => PANE_VARIABLES.test(name)));
// The interface runs its server in a worker. `run` and `serve` have none.
const mode = process.argv[1]?.includes("worker") ? "terminal" : process.argv.includes("run") ? "run" : "server";
let sent = 0;
const newId = () => `${Date.now().toString(16)}-${process.pid}-${sent++}`;
/** @param {Json} call Some providers count their call ids from zero in each message. */
const keyOf = (call) => `${call.messageID} ${call.callID}`;

/**
 * Gives the daemon one payload. Resolves to its first reply, or to nothing if there is none.
 * @param {Json} payload
 * @param {Json} [delivery]
 * @param {(reply: Json | undefined, socket: net.Socket) => void} [onLater] Gets the rest, and nothing at the end.
 * @returns {Promise<Json | undefined>}
 */
function post(payload, delivery, onLater) {
  const greeting = { echo: 1, request: "hook", agent: "opencode", process: { pid: process.pid }, variables };
  return new Promise((resolve) => {
    const socket = net.connect(SETTINGS.socket).setEncoding("utf8");
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    // A Unix socket connects or fails at once. Any wait until then is OpenCode keeping this thread busy.
    socket.on("connect", () => {
      timer = setTimeout(() => socket.destroy(), STORE_MS);
    });
    let received = "";
    /** @param {Json} [reply] */
    const hear = (reply) => {
      clearTimeout(timer);
      resolve(reply);
      onLater?.(reply, socket);
    };
    socket.on("error", () => {}).on("close", () => hear());
    socket.on("data", (text) => {
      const lines = (received + text).split("\n");
      received = lines.pop() ?? "";
      try {
        for (const line of lines) hear(JSON.parse(line));
      } catch {
        socket.destroy();
      }
    });
    socket.write(`${JSON.stringify({ ...greeting, ...delivery })}\n${JSON.stringify(payload)}\n`);
  });
}

/**
 * What the daemon does not store goes to `echo-hook`, which spools it. The id keeps it from counting twice.
 * @param {Json} payload
 */
async function store(payload) {
  const stamped = { ...payload, echo_id: newId() };
  if ((await post(stamped))?.reply === "stored") return;
  const env = { ...variables, ECHO_HOME: SETTINGS.home };
  const hook = spawn(SETTINGS.hook, ["--agent", "opencode"], { env, stdio: ["pipe", "ignore", "ignore"] });
  const exited = new Promise((resolve) => hook.on("error", resolve).on("exit", resolve));
  hook.stdin.on("error", () => {}).end(JSON.stringify(stamped));
  await exited;
}

/** @param {{client: any, directory: string}} input */
export const Echo = async ({ client, directory }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @type {Map<string, number>} */
  const contextWindows = new Map();
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();

  /** @param {() => unknown} job Jobs run one at a time, so that the daemon hears events in order. */
  const enqueue = (job) => (queue = queue.then(job).catch(() => {}));

  /**
   * @param {string} id
   * @returns {Session}
   */
  function sessionOf(id) {
    const session = sessions.get(id) ?? {
      id,
      copies: new Set(),
      calls: new Map(),
      inputs: new Map(),
      requests: new Map(),
    };
    sessions.set(id, session);
    return session;
  }

  /**
   * A subagent is a session of its own, which Echo counts as part of the one at the top.
   * @param {Session} session
   * @returns {Promise<Session>}
   */
  async function rootOf(session) {
    session.info ??= (await client.session.get({ path: { id: session.id } }).catch(() => {}))?.data;
    return session.info?.parentID ? rootOf(sessionOf(session.info.parentID)) : session;
  }

  /**
   * @param {Session} session
   * @param {Json} event
   * @param {(payload: Json) => unknown} [deliver]
   */
  function report(session, event, deliver = store) {
    const { model } = session;
    const known = { ...event, at: Date.now(), mode, model, context_window: contextWindows.get(model ?? "") };
    enqueue(async () => {
      const root = await rootOf(session);
      const own = root === session ? {} : { subagent: session.id, subagent_type: session.info?.agent };
      await deliver({ ...known, ...own, session: root.id, directory: root.info?.directory ?? directory });
    });
  }

  /**
   * Keeps a connection on which the user's decision can come, for as long as the request is open.
   * @param {Session} session
   * @param {Json} event
   */
  function offer(session, event, delivery = { id: newId(), can_wait: true, acknowledges: true }) {
    let isOver = false;
    /** @type {Parameters<typeof post>[2]} */
    const onReply = (reply, socket) => {
      socket.unref();
      isOver ||= reply?.reply === "stored";
      if (reply?.reply === "answer") answer(reply.output, socket).catch(() => socket.destroy());
      if (!reply && !isOver) setTimeout(offer, RETRY_MS, session, event, delivery).unref();
    };
    const isOpen = () => session.requests.has(event.properties.id);
    if (isOpen()) report(session, event, (payload) => isOpen() && post(payload, delivery, onReply));

    /**
     * The client has no public method for a question, or for a denial's reason.
     * @param {Json} body
     * @param {net.Socket} socket
     */
    async function answer(body, socket) {
      const kind = event.type.split(".")[0];
      const url = `/${kind}/${event.properties.id}/${kind === "question" && !body.answers ? "reject" : "reply"}`;
      const { response } = await client._client.post({ url, body });
      socket.end(response.ok ? '{"delivered":true}\n' : "");
    }
  }

  /** @param {Session} session */
  function endTurn(session) {
    clearTimeout(session.ending);
    const { error, rejected } = session;
    if (session.busy) report(session, { type: "session.idle", properties: { error, rejected } });
    Object.assign(session, { busy: false, error: undefined, rejected: false, ending: undefined });
    for (const open of [session.calls, session.inputs, session.requests]) open.clear();
  }

  /**
   * Whether a part says anything new. Most are sent again and again as they grow.
   * @param {Session} session
   * @param {Json} part
   */
  function notePart(session, part) {
    if (session.copies.has(part.messageID)) return false;
    if (part.type === "step-start") session.rejected = false;
    if (part.type === "text") return !part.synthetic && (part.messageID === session.prompt || part.time?.end);
    if (part.type !== "tool") return part.type === "step-finish";
    if (part.state.status !== "running") {
      return part.state.status !== "pending" && !part.state.time?.compacted;
    }
    return !session.calls.has(keyOf(part)) && session.calls.set(keyOf(part), part);
  }

  /**
   * @param {string} type
   * @param {Json} properties
   */
  function observe(type, properties) {
    const { info, part, status } = properties;
    const id = properties.sessionID ?? part?.sessionID ?? info?.sessionID ?? info?.id;
    if (!id || !(KINDS.test(type) || type.startsWith("message."))) return;
    const session = sessionOf(id);
    const event = { type, properties };
    switch (type) {
      case "session.created":
      case "session.updated": {
        const before = session.info?.title;
        session.info = info;
        if (info.title !== before) report(session, { ...event, title_before: before });
        return;
      }
      case "message.updated":
        session.model = info.modelID ?? info.model?.modelID ?? session.model;
        if (info.time?.created < session.info?.time?.created) session.copies.add(info.id);
        // Ids grow with time, and earlier messages are updated too.
        if (info.role === "user" && info.id > (session.prompt ?? "")) session.prompt = info.id;
        return;
      case "message.part.updated":
        if (!notePart(session, part)) return;
        if (part.type !== "text" || part.messageID !== session.prompt) return report(session, event);
        if (session.ending) endTurn(session);
        session.busy = true;
        return report(session, { ...event, by_user: true });
      case "session.status":
        if (status.type === "idle" || (status.type === "busy" && session.ending)) return;
        if (status.type !== "busy" || !session.busy) report(session, event);
        return void Object.assign(session, { busy: true, error: undefined });
      case "session.error":
        session.error = properties.error;
        return report(session, event);
      case "session.idle":
        if (!session.error || session.ending) return endTurn(session);
        session.ending = setTimeout(endTurn, SECOND_IDLE_MS, session);
        return;
      case "permission.asked":
      case "question.asked": {
        const tool = properties.tool ?? {};
        const call = session.inputs.get(tool.callID) ?? session.calls.get(keyOf(tool));
        // A request can overtake its call's start, which must not then pass for a change to the call.
        if (call?.state) observe("message.part.updated", { sessionID: id, part: { ...call, ...tool } });
        else if (tool.callID) session.calls.set(keyOf(tool), {});
        const asked = { ...event, call };
        session.requests.set(properties.id, properties);
        report(session, asked);
        if (SETTINGS.answers && mode !== "run") offer(session, asked);
        return;
      }
      case "permission.replied":
      case "question.replied":
      case "question.rejected":
        session.rejected = type === "question.rejected" || properties.reply === "reject";
        report(session, { ...event, call_id: session.requests.get(properties.requestID)?.tool?.callID });
        return void session.requests.delete(properties.requestID);
      default:
        if (KINDS.test(type)) report(session, event);
    }
  }

  return {
    /** @param {{event: {type: string, properties: Json}}} input */
    event: async ({ event }) => {
      try {
        observe(event.type, event.properties);
      } catch {
        // A shape that we do not know must cost only itself.
      }
    },
    /** @type {(input: Json, output: Json) => Promise<void>} */
    "tool.execute.before": async ({ sessionID, callID, tool }, output) => {
      const state = { status: "running", input: output?.args };
      sessionOf(sessionID).inputs.set(callID, { type: "tool", callID, tool, state });
    },
    /** @param {{model?: Json}} input */
    "chat.params": async ({ model }) => void contextWindows.set(model?.id, model?.limit?.context),
    dispose: async () => {
      for (const session of sessions.values()) {
        if (session.ending) endTurn(session);
        if (!session.info?.parentID) report(session, { type: "dispose" });
      }
      await Promise.race([queue, new Promise((resolve) => setTimeout(resolve, STORE_MS).unref())]);
    },
  };
};
