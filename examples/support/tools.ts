import { tool } from "fairlead";
import { z } from "zod";

const orders = new Map([["A-7", { status: "shipped", arrives: "Tuesday" }]]);
const articles = ["Refunds take five days.", "Returns are free for 30 days."];
export const escalations: string[] = [];

export const tools = [
  tool({
    name: "find_order",
    parameters: z.object({ id: z.string() }),
    execute: ({ id }) => orders.get(id) ?? "There is no such order.",
  }),
  tool({
    name: "search_help",
    parameters: z.object({ word: z.string() }),
    execute: ({ word }) => articles.filter((text) => text.toLowerCase().includes(word.toLowerCase())),
  }),
  tool({
    name: "escalate",
    description: "Passes the case to a person",
    parameters: z.object({ summary: z.string() }),
    execute: ({ summary }) => `Opened case ${escalations.push(summary)}.`,
  }),
];
