import { notifyManager, type UseInfiniteQueryResult } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import { type ReactNode, useSyncExternalStore } from "react";
import { Button } from "../ui/controls.tsx";
import { utcTime } from "../ui/format.ts";
import { Empty, Failed, Loading, Notice } from "../ui/states.tsx";
import { queries, type Rows } from "./admin.ts";

const watchQueries = (notify: () => void) =>
  queries.getQueryCache().subscribe(notifyManager.batchCalls(notify));

/** Of all that is on show, what was read longest ago. */
function oldestShown() {
  const states = queries
    .getQueryCache()
    .findAll({ type: "active" })
    .map(({ state }) => state);
  return states.filter(({ data }) => data !== undefined).sort((a, b) => a.dataUpdatedAt - b.dataUpdatedAt)[0];
}

export function UpdatedAt() {
  const oldest = useSyncExternalStore(watchQueries, oldestShown);
  return oldest && <small className="wide-only">As of {utcTime(oldest.dataUpdatedAt)}</small>;
}

export function StaleNotice() {
  const oldest = useSyncExternalStore(watchQueries, oldestShown);
  if (!oldest?.error) return null;
  return (
    <Notice tone="bad">{`What is shown is from ${utcTime(oldest.dataUpdatedAt)}. ${oldest.error.message}`}</Notice>
  );
}

interface LoadedProps<Data> {
  query: { data?: Data; error: Error | null; refetch(): unknown };
  children(data: Data): ReactNode;
}

/** What was read before stays on show when reading it again fails, under a `StaleNotice`. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading>Loading</Loading>;
  return (
    <Failed title="That could not be loaded" error={query.error}>
      <Button onPress={() => query.refetch()}>Try again</Button>
    </Failed>
  );
}

export function Gaps({ gaps }: { gaps?: string[] }) {
  return gaps?.map((gap) => (
    <Notice key={gap} tone="warn">
      {gap}
    </Notice>
  ));
}

interface PagedProps<Row> {
  list: UseInfiniteQueryResult<Rows<Row>>;
  /** A title and a hint, for when there are no rows. */
  none: [string, ReactNode];
  children(rows: Row[]): ReactNode;
}

export function Paged<Row>({ list, none: [title, hint], children }: PagedProps<Row>) {
  return (
    <Loaded query={list}>
      {({ rows, gaps }) => (
        <>
          <Gaps gaps={gaps} />
          {rows.length > 0 && children(rows)}
          {rows.length === 0 && !list.hasNextPage && (
            <Empty icon={Inbox} title={title}>
              {typeof hint === "string" ? <p>{hint}</p> : hint}
            </Empty>
          )}
          {list.hasNextPage && (
            <Button isPending={list.isFetchingNextPage} onPress={() => list.fetchNextPage()}>
              Show more
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}
