// What needs attention, and why.

import type { Condition, Job, SinkStatus, Status, TableStatus } from "../api/types";
import { duration, plural } from "../format";
import { jobLink, recoveryLink, tableLink } from "../places";

export interface Concern {
  tone: "bad" | "warn";
  who: string;
  why: string;
  link: string;
}

type Reason = Pick<Concern, "tone" | "why"> & { link?: string };

const LONG_LAG_SECONDS = 60;

function reasonsOf({ state, last_error, lag_seconds }: Condition): Reason[] {
  if (state === "error") return [{ tone: "bad", why: last_error ?? "It has an error." }];
  if (state === "full")
    return [{ tone: "bad", why: "The stored log is at max_size, so capture waits for a sink." }];
  if (state === "paused") return [{ tone: "warn", why: "It is paused. Nothing is lost meanwhile." }];
  const lags = lag_seconds > LONG_LAG_SECONDS && state !== "waiting" && state !== "loading";
  return lags ? [{ tone: "warn", why: `It lags by ${duration(lag_seconds)}.` }] : [];
}

function quarantineOf({ quarantined }: TableStatus | SinkStatus): Reason[] {
  return quarantined > 0
    ? [{ tone: "warn", why: `It has ${plural(quarantined, "row")} in quarantine.`, link: "#/quality" }]
    : [];
}

function holdsOf({ source, sink, held }: SinkStatus): Reason[] {
  return held.flatMap(({ table, state, error }): Reason[] => {
    const link = recoveryLink({ source, sink, table });
    if (state === "paused") return [{ tone: "warn", why: `It holds table ${table}, which is paused.`, link }];
    return state === "error" ? [{ tone: "bad", why: `It holds table ${table}: ${error}` }] : [];
  });
}

const about = (who: string, link: string, ...reasons: Reason[][]): Concern[] =>
  reasons.flat().map((reason) => ({ who, link, ...reason }));

/** The gravest come first. A source's lag is that of its tables, which tell of it themselves. */
export function concernsOf(status: Status, jobs: Job[]): Concern[] {
  return [
    ...status.sources.flatMap((each) =>
      about(
        `Source ${each.source}`,
        recoveryLink({ source: each.source }),
        reasonsOf(each.state === "running" ? { ...each, lag_seconds: 0 } : each),
      ),
    ),
    ...status.sinks.flatMap((each) =>
      about(
        `Sink ${each.sink}`,
        recoveryLink({ source: each.source, sink: each.sink }),
        reasonsOf(each),
        holdsOf(each),
        quarantineOf(each),
      ),
    ),
    ...jobs.flatMap(({ job, kind, failure }) =>
      failure
        ? about(`${kind === "flow" ? "Flow" : "Job"} ${job}`, jobLink(job), [
            { tone: "bad", why: failure.error },
          ])
        : [],
    ),
    ...status.tables.flatMap((each) =>
      about(`Table ${each.table}`, tableLink(each), reasonsOf(each), quarantineOf(each)),
    ),
  ].toSorted((one, other) => one.tone.localeCompare(other.tone));
}
