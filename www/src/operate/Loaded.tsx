import type { UseInfiniteQueryResult } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/controls.tsx";
import { Empty, Failed, Loading } from "../ui/states.tsx";

interface LoadedProps<Data> {
  query: { data?: Data; error: Error | null; refetch(): unknown };
  children(data: Data): ReactNode;
}

export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.error) {
    return (
      <Failed title="That could not be loaded" error={query.error}>
        <Button onPress={() => query.refetch()}>Try again</Button>
      </Failed>
    );
  }
  return query.data === undefined ? <Loading>Loading</Loading> : children(query.data);
}

interface PagedProps<Row> {
  list: UseInfiniteQueryResult<Row[]>;
  /** A title and a hint, for when there are no rows. */
  none: [string, string];
  children(rows: Row[]): ReactNode;
}

export function Paged<Row>({ list, none: [title, hint], children }: PagedProps<Row>) {
  return (
    <Loaded query={list}>
      {(rows) => (
        <>
          {rows.length > 0 && children(rows)}
          {rows.length === 0 && !list.hasNextPage && (
            <Empty icon={Inbox} title={title}>
              <p>{hint}</p>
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
