// The pages' addresses, which all stand after the #.

import { useEffect, useState } from "preact/hooks";

import { withQuery } from "./api/client";

interface Named {
  source: string;
  table: string;
}

export const tableLink = ({ source, table }: Named, key?: string): string =>
  withQuery("#/table", { source, table, key });
export const recoveryLink = (scope: { source?: string; sink?: string; table?: string }): string =>
  withQuery("#/recovery", scope);
export const jobLink = (job: string, run?: number): string => withQuery("#/jobs", { job, run });

export function usePlace(): { page: string; option: (name: string) => string } {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [page = "", query] = hash.replace(/^#\/?/, "").split("?");
  return { page, option: (name) => new URLSearchParams(query).get(name) ?? "" };
}
