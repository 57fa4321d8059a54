// Stored runs as the files of a suite. The system prompt that they share becomes its prompt, to be edited.

import { dequal } from "dequal";
import type { Message, Part, RunRecord } from "fairlead";
import { stringify } from "yaml";
import { GATEWAY } from "../connections/keys.ts";
import { textOf, utcTime } from "../ui/format.ts";
import { type Case, casesFile, json, literalTemplate } from "../workspace/writing.ts";
import { askedIn, isText } from "./record.ts";

const TITLE_LENGTH = 100;

/** What each case asserts of its `recorded` answer. */
export const checks = {
  rubric: { type: "llm-rubric", value: "It agrees in substance with this answer: {{ recorded }}" },
  equals: { type: "equals", value: "{{ recorded }}" },
  none: undefined,
};

function chatPart(part: Part): object[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  if (part.type !== "image" || "fileId" in part) return [];
  const url = "url" in part ? part.url : `data:${part.mimeType};base64,${part.data}`;
  return [{ type: "image_url", image_url: { url } }];
}

/** In the form of Chat Completions, which is how a suite writes a chat. */
function chatMessages(message: Message): object[] {
  const { role, content } = message;
  if (typeof content === "string" || isText(message)) return [{ role, content: textOf(message) }];
  const results = content
    .filter((part) => part.type === "tool_result")
    .map((part) => ({ role: "tool", tool_call_id: part.toolCallId, content: textOf(part) }));
  const calls = content
    .filter((part) => part.type === "tool_call")
    .map(({ id, name, arguments: given }) => ({
      id,
      type: "function",
      function: { name, arguments: json(given) },
    }));
  const parts = content.flatMap(chatPart);
  const own = {
    role,
    content: parts.length > 0 ? parts : null,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return parts.length > 0 || calls.length > 0 ? [...results, own] : results;
}

/** Whether a suite can send all that the run did. It has no way to write audio, video or a file. */
export function canBeCase({ kind, messages }: RunRecord): boolean {
  const isCarried = (part: Part) => !["audio", "video", "file"].includes(part.type) && !("fileId" in part);
  return (
    kind === "chat" &&
    messages !== null &&
    messages.every(({ content }) => typeof content === "string" || content.every(isCarried))
  );
}

function sharedSystemMessages(conversations: Message[][]): Message[] {
  const [first = []] = conversations;
  const isShared = (message: Message, index: number) =>
    message.role === "system" &&
    conversations.every((other) => index < other.length - 1 && dequal(other[index], message));
  return first.slice(
    0,
    Math.max(
      0,
      first.findIndex((message, index) => !isShared(message, index)),
    ),
  );
}

/** The parameters on which all of the runs agree. */
function configOf(runs: RunRecord[]) {
  const configs = runs.map(({ parameters }) => ({
    temperature: parameters?.temperature,
    top_p: parameters?.topP,
    max_tokens: parameters?.maxTokens,
    reasoning_effort: parameters?.effort,
    stop: parameters?.stopSequences,
    response_format: parameters?.responseFormat === "json" ? { type: "json_object" } : undefined,
  }));
  const agreed = Object.entries(configs[0] ?? {}).filter(
    ([name, value]) =>
      value !== undefined && configs.every((config: Record<string, unknown>) => dequal(config[name], value)),
  );
  return agreed.length > 0 ? Object.fromEntries(agreed) : undefined;
}

const wasAnswered = ({ status }: RunRecord) => status === "completed";

/** Those that were answered, or all of them if none was. */
const bestOf = (runs: RunRecord[]) => (runs.some(wasAnswered) ? runs.filter(wasAnswered) : runs);

/** Of runs that asked the same, one stands for them all. */
export const distinct = (runs: RunRecord[]) =>
  [...Map.groupBy(runs, (run) => JSON.stringify(askedIn(run))).values()].flatMap((alike) =>
    bestOf(alike).slice(0, 1),
  );

/** Chats tend to begin alike, so one is known by how it ends. */
function titleOf(chat: Message[]): string | undefined {
  const last = chat.at(-1);
  return last && textOf(last).replace(/\s+/g, " ").slice(0, TITLE_LENGTH).toWellFormed();
}

export function suiteOf(name: string, runs: RunRecord[], check: keyof typeof checks) {
  const conversations = runs.map(askedIn);
  const shared = sharedSystemMessages(conversations);
  const rests = conversations.map((messages) => messages.slice(shared.length));
  const isOneTurn = rests.every(
    (rest) => rest.length === 1 && rest.every((last) => last.role === "user" && isText(last)),
  );

  const cases = runs.map((run, index): Case => {
    const rest = rests[index] ?? [];
    const recorded = wasAnswered(run) && !run.toolCalls?.length ? run.text : null;
    const asked = isOneTurn ? { input: rest.map(textOf).join("") } : { messages: rest.flatMap(chatMessages) };
    const assertion = checks[check];
    return {
      description: isOneTurn ? undefined : titleOf(rest),
      vars: recorded ? { ...asked, recorded } : asked,
      metadata: { run: run.id, at: utcTime(run.startedAt) },
      assert: recorded && assertion ? [assertion] : undefined,
    };
  });

  const system = shared.map((message) => ({ role: "system", content: literalTemplate(textOf(message)) }));
  const turns =
    "{% for message in messages %}{{ message | dump }}{% if not loop.last %},{% endif %}{% endfor %}";
  const [promptPath, prompt] = isOneTurn
    ? (["prompt.yaml", stringify([...system, { role: "user", content: "{{ input }}" }])] as const)
    : (["prompt.j2", `[\n${[...system.map((message) => json(message)), turns].join(",\n")}\n]\n`] as const);

  const config = configOf(runs);
  const models = [...new Set(bestOf(runs).flatMap(({ model }) => (model ? [`${GATEWAY}/${model}`] : [])))];
  const suite = {
    description: name,
    prompts: [`file://${promptPath}`],
    providers: models.map((id) => (config ? { id, config } : id)),
    defaultTest: { options: { literalVars: true, provider: check === "rubric" ? models[0] : undefined } },
    tests: "file://cases.yaml",
  };
  return {
    suite: stringify(suite, { aliasDuplicateObjects: false }),
    files: { [promptPath]: prompt, "cases.yaml": casesFile(cases) },
    models,
  };
}
