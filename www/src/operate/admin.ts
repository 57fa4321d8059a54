// The gateway's admin API. The key, and all that is read with it, stays in memory.

import { QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import type { Names, Page } from "fairlead";
import { create } from "zustand";
import { callGateway, type GatewayAccess, type GatewayRequest } from "../connections/gateway.ts";
import { GATEWAY, useKeys } from "../connections/keys.ts";
import { setGatewayUrl } from "../connections/places.ts";
import { type Query, withQuery } from "../shell/route.ts";

const REFRESH_MS = 15_000;

export const useAdmin = create<{ access?: GatewayAccess }>(() => ({}));

// A gateway on loopback answers even when the browser believes that it is offline.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always", refetchInterval: REFRESH_MS } },
});

export async function signIn(access: GatewayAccess) {
  await callGateway(access, "/admin/keys?limit=1");
  useAdmin.setState({ access });
  // A working connection to another gateway stays.
  if (!useKeys.getState()[GATEWAY]) setGatewayUrl(access.url);
}

export function signOut() {
  useAdmin.setState({ access: undefined });
  queries.clear();
}

export async function adminReply(path: string, request?: GatewayRequest): Promise<Response> {
  const { access } = useAdmin.getState();
  if (!access) throw new Error("Sign in again.");
  return callGateway(access, `/admin${path}`, request);
}

export const admin = async <Reply>(path: string, request?: GatewayRequest): Promise<Reply> =>
  (await adminReply(path, request)).json();

/** Changes something, and then reads again whatever is on show. */
export async function amend<Reply>(method: string, path: string, body?: object): Promise<Reply> {
  const reply = await admin<Reply>(path, { method, body });
  queries.invalidateQueries();
  return reply;
}

export const replyTo = <Reply>(path: string, query: Query = {}) => ({
  queryKey: [path, query],
  queryFn: () => admin<Reply>(withQuery(path, query)),
});

export const useReply = <Reply>(path: string, query?: Query, enabled = true) =>
  useQuery({ ...replyTo<Reply>(path, query), enabled });

export const useNames = () => useReply<Names>("/names").data;

export interface Rows<Row> {
  rows: Row[];
  /** What the gateway could not read. */
  gaps: string[];
}

const rowsOf = <Row>(pages: Page<Row>[]): Rows<Row> => ({
  rows: pages.flatMap((page) => page.data),
  gaps: [...new Set(pages.flatMap((page) => page.gaps ?? []))],
});

/** Every page of a list that is short, or must be whole to be sorted. */
export async function readAll<Row, Reply extends Page<Row> = Page<Row>>(path: string, query: Query = {}) {
  const pages: Reply[] = [];
  for (let cursor = ""; ; ) {
    const last = await admin<Reply>(withQuery(path, { ...query, cursor }));
    pages.push(last);
    if (!last.nextCursor) return { ...rowsOf<Row>(pages), last };
    cursor = last.nextCursor;
  }
}

export const useAll = <Row, Reply extends Page<Row> = Page<Row>>(path: string, query: Query = {}) =>
  useQuery({ queryKey: ["all", path, query], queryFn: () => readAll<Row, Reply>(path, query) });

export const useList = <Row>(path: string, query: Query = {}) =>
  useInfiniteQuery({
    queryKey: ["list", path, query],
    queryFn: ({ pageParam: cursor }) => admin<Page<Row>>(withQuery(path, { ...query, cursor })),
    initialPageParam: "",
    getNextPageParam: (page) => page.nextCursor,
    select: ({ pages }) => rowsOf(pages),
  });
