// The gateway on the other protocols, and on what is easy to leave slow.

import { figure, printResults } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { httpSubject } from "../subjects/http.mjs";
import { startFloor, startGateway } from "../subjects/workers.mjs";

const NAMES = {
  chat: "Chat",
  anthropic: "Anthropic",
  responses: "Responses",
  gemini: "Gemini",
  bedrock: "Bedrock",
};
const PAIRS = [
  ["chat", "responses"],
  ["chat", "gemini"],
  ["chat", "bedrock"],
  ["anthropic", "anthropic"],
  ["anthropic", "chat"],
  ["responses", "responses"],
  ["responses", "anthropic"],
];

const inFloors = ({ cpu }, { name, all }) => (name === "Floor" ? `${figure(cpu)} ms` : cpu / all.Floor.cpu);

export default async function protocols(bench) {
  const floor = await startFloor(bench);
  const pair = async ([client, model]) =>
    httpSubject(bench, `${NAMES[client]} to ${NAMES[model]}`, await startGateway(bench), model, client);
  const chatFloor = httpSubject(bench, "Floor", floor);

  const pairs = [chatFloor, ...(await Promise.all(PAIRS.map(pair)))];
  const usual = await compareAll(bench, ["small", "large", "burst"], () => pairs);
  printResults("Other protocols: CPU per request, in floors", usual, inFloors);

  const chats = [chatFloor, await pair(["chat", "chat"]), await pair(["chat", "anthropic"])];
  const embeddings = Object.entries({ Floor: floor, "Chat to Chat": await startGateway(bench) }).map(
    ([name, server]) => httpSubject(bench, name, server, "embeddings", "embeddings"),
  );
  const subjectsFor = (test) => (test === "embeddings" ? embeddings : chats);
  const heavy = await compareAll(bench, ["tools", "image", "embeddings"], subjectsFor);
  printResults("Heavy requests: CPU per request, in floors", heavy, inFloors);
}
