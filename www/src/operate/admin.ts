// The gateway's admin API. The key, and all that is read with it, stays in memory.

import { QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { create } from "zustand";
import { callGateway, type GatewayAccess } from "../connections/gateway.ts";

export const useAdmin = create<{ access?: GatewayAccess }>(() => ({}));

// A gateway on loopback answers even when the browser believes that it is offline.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" } },
});

export async function signIn(access: GatewayAccess) {
  await callGateway(access, "/admin/keys?limit=1");
  useAdmin.setState({ access });
}

export function signOut() {
  useAdmin.setState({ access: undefined });
  queries.clear();
}

async function admin<Reply>(path: string, request?: Parameters<typeof callGateway>[2]): Promise<Reply> {
  const { access } = useAdmin.getState();
  if (!access) throw new Error("Sign in again.");
  return callGateway(access, `/admin${path}`, request);
}

/** Changes something, and then reads again whatever is on show. */
export async function amend<Reply>(method: string, path: string, body?: object): Promise<Reply> {
  const reply = await admin<Reply>(path, { method, body });
  queries.invalidateQueries();
  return reply;
}

export type Query = Record<string, string>;

const withQuery = (path: string, query: Query) =>
  `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

export const useReply = <Reply>(path: string, query: Query = {}) =>
  useQuery({ queryKey: [path, query], queryFn: () => admin<Reply>(withQuery(path, query)) });

export const useList = <Row>(path: string, query: Query = {}) =>
  useInfiniteQuery({
    queryKey: ["list", path, query],
    queryFn: ({ pageParam: cursor }) =>
      admin<{ data: Row[]; nextCursor: string | null }>(withQuery(path, { ...query, cursor })),
    initialPageParam: "",
    getNextPageParam: (page) => page.nextCursor,
    select: ({ pages }) => pages.flatMap((page) => page.data),
  });
