// Written by `mossbook setup`, which also replaces and removes it.
// OpenCode has no command hooks, so this plugin hands its events to Mossbook's. Nothing here may throw.
import { execFile } from "node:child_process"

const COMMAND = []

const EDITORS = ["edit", "write", "apply_patch"]

function run(event) {
  return new Promise((resolve) => {
    const options = { timeout: 10_000, windowsHide: true }
    const child = execFile(COMMAND[0], COMMAND.slice(1), options, (_, output) => resolve(output))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(event))
  })
    .then((output) => JSON.parse(output).hookSpecificOutput.additionalContext)
    .catch(() => "")
}

// The conversations of one folder. A subagent's session is told the profile, and nothing is kept of it.
function conversations(cwd, describe) {
  const known = new Map()
  const send = (id, name, fields) => {
    const session = known.get(id)
    if (!session || (session.parent && name !== "SubagentStart")) return ""
    const event = { hook_event_name: name, session_id: session.parent ?? id, cwd, ...fields }
    return (session.last = Promise.resolve(session.last).then(() => run(event)))
  }
  return {
    known,
    send,
    async start(id) {
      if (known.has(id)) return ""
      const about = await Promise.resolve(id).then(describe).catch(() => null)
      known.set(id, { parent: about?.parentID })
      return about?.parentID ? send(id, "SubagentStart", { agent_id: id }) : send(id, "SessionStart")
    },
    wrote(id, text) {
      if (known.has(id)) known.get(id).reply = text
    },
    async replied(id) {
      const text = known.get(id)?.reply
      this.wrote(id, "")
      if (text) await send(id, "Stop", { last_assistant_message: text })
    },
    async end(...ids) {
      await Promise.all(ids.map((id) => send(id, "SessionEnd")))
      ids.forEach((id) => known.delete(id))
    },
  }
}

// OpenCode 1
async function server({ directory, client }) {
  const talks = conversations(directory, async (id) => (await client.session.get({ path: { id } })).data)
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      const start = await talks.start(sessionID)
      const found = prompt && (await talks.send(sessionID, "UserPromptSubmit", { prompt }))
      const text = [start, found].filter(Boolean).join("\n")
      const id = `prt_mossbook${message.id}`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!EDITORS.includes(tool)) return
      const tool_input = { file_path: args?.filePath, command: args?.patchText }
      const text = await talks.send(sessionID, "PreToolUse", { tool_input })
      if (text && output) output.output += `\n${text}`
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => talks.wrote(sessionID, text),
    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") await talks.replied(properties.sessionID)
      if (type === "session.compacted") await talks.send(properties.sessionID, "PreCompact")
      if (type === "session.deleted") await talks.end(properties.info.id)
    },
    dispose: () => talks.end(...talks.known.keys()),
  }
}

// OpenCode 2. Only a start's context joins the system prompt, since changing that empties the prompt cache.
async function setup(context) {
  if (!context.session?.hook) return
  const talks = conversations(context.location.directory, (sessionID) => context.session.get({ sessionID }))
  await context.session.hook("prompt", async ({ sessionID, prompt }) => {
    const start = await talks.start(sessionID)
    if (start) talks.known.get(sessionID).start = start
    const found = prompt.text && (await talks.send(sessionID, "UserPromptSubmit", { prompt: prompt.text }))
    if (found) prompt.text += `\n\n${found}`
  })
  await context.session.hook("context", ({ sessionID, system }) => {
    const text = talks.known.get(sessionID)?.start
    if (text) system.push({ type: "text", text })
  })
  const stopping = new AbortController()
  const listen = async () => {
    for await (const { type, data } of context.event.subscribe({ signal: stopping.signal })) {
      if (type === "session.text.ended") talks.wrote(data.sessionID, data.text)
      if (type === "session.execution.succeeded") talks.replied(data.sessionID)
      if (type === "session.deleted") talks.end(data.sessionID)
      if (type === "session.compaction.ended" && talks.known.has(data.sessionID)) {
        talks.known.get(data.sessionID).start = "" // the next prompt brings a newer one
        talks.send(data.sessionID, "PreCompact")
      }
    }
  }
  listen().catch(() => {})
  return () => {
    stopping.abort()
    return talks.end(...talks.known.keys())
  }
}

export default { id: "mossbook", server, setup }
