import { Alert, Button, Center, EmptyState, Loader } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/request";

interface Props<Data> {
  query: UseQueryResult<Data>;
  what: string;
  children: (data: Data) => ReactNode;
}

/** A query's data, or why there is none yet. */
export function Loaded<Data>({ query, what, children }: Props<Data>) {
  if (query.data !== undefined) {
    // The page's own banner tells of a console that does not answer at all.
    const refused = query.error instanceof ApiError && query.error.status > 0;
    return (
      <>
        {refused && (
          <Alert color="orange" className="prose">
            This may be out of date: {query.error?.message}
          </Alert>
        )}
        {children(query.data)}
      </>
    );
  }
  const failure = query.error ?? query.failureReason;
  if (!failure) {
    return (
      <Center p={48}>
        <Loader size="sm" role="status" aria-label={`Loading ${what}`} />
      </Center>
    );
  }
  return (
    <EmptyState p={48} size="sm" icon={<CircleAlert />} title={`Cannot load ${what}`} description={failure.message}>
      <Button variant="default" onClick={() => query.refetch()}>
        Try again
      </Button>
    </EmptyState>
  );
}
