// The pictures of one run.

import type { JSX } from "preact";

import type { Plan, Run, RunEntry, Step } from "../api/types";
import { count, duration, plural } from "../format";
import { Badge, toneOfRun } from "../parts/basics";
import { Graph, type GraphEdge, type GraphNode } from "../parts/graph";
import { Grid } from "../parts/grid";

const LOOKS = { success: undefined, one_of: undefined, failure: "failure", always: "always" } as const;

type Timed = Pick<RunEntry, "state" | "started" | "ended">;

/** Nothing if it has not begun, or its end is not known. */
function spanOf({ state, started, ended }: Timed): [number, number] | undefined {
  if (!started || (!ended && state !== "running")) return undefined;
  return [Date.parse(started), Math.max(Date.parse(started), ended ? Date.parse(ended) : Date.now())];
}

export function tookOf(timed: Timed): string {
  const span = spanOf(timed);
  return span ? duration(Math.max(span[1] - span[0], 1) / 1000) : "";
}

export function RunBadge({ state }: { state: string }): JSX.Element {
  return <Badge state={state} tone={toneOfRun(state)} />;
}

export function EntryGraph({ plan, run }: { plan: Plan; run?: Run }): JSX.Element {
  const records = new Map(run?.entries?.map((each) => [each.entry, each]));
  const nodes = plan.entries.map(({ entry, kind }): GraphNode => {
    const record = records.get(entry);
    const detail = record
      ? [tookOf(record), record.count > 0 && `count ${count(record.count)}`].filter(Boolean).join(" · ")
      : "";
    return {
      id: entry,
      title: entry,
      kind: kind === entry ? "" : kind,
      detail,
      state: record?.state,
      tone: toneOfRun(record?.state ?? ""),
    };
  });
  const edges = plan.entries.flatMap(({ entry, hops }) =>
    hops.map(({ from, on }): GraphEdge => ({ from, to: entry, look: LOOKS[on] })),
  );
  return <Graph name="Entries" nodes={nodes} edges={edges} />;
}

/** Without a state, the steps have not run and have no counts. */
export function StepGraph({ steps, state }: { steps: Step[]; state?: string }): JSX.Element {
  const nodes = steps.map(({ step, kind, out, errors }): GraphNode => ({
    id: step,
    title: step,
    kind,
    detail: state
      ? [plural(out, "row"), errors > 0 && plural(errors, "error")].filter(Boolean).join(" · ")
      : "",
    tone: errors > 0 ? "warn" : state === "running" || state === "succeeded" ? toneOfRun(state) : "idle",
  }));
  const edges = steps.flatMap(({ step, from }) =>
    from.map((link): GraphEdge => {
      const [source = "", outlet] = link.split(".");
      return {
        from: source,
        to: step,
        look: outlet === "errors" ? "failure" : state === "running" ? "flowing" : undefined,
      };
    }),
  );
  return <Graph name="Steps" nodes={nodes} edges={edges} />;
}

/** The time in which nothing ran, as before a resume, takes no room. */
function busyScale(spans: [number, number][]): (time: number) => number {
  const busy: [number, number][] = [];
  for (const [start, end] of spans.toSorted((one, other) => one[0] - other[0])) {
    const last = busy.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else busy.push([start, end]);
  }
  const upTo = (time: number): number =>
    busy.reduce((total, [start, end]) => total + Math.max(0, Math.min(time, end) - start), 0);
  const whole = Math.max(1, upTo(Infinity));
  return (time) => (100 * upTo(time)) / whole;
}

export function RunTimeline({ entries }: { entries: RunEntry[] }): JSX.Element {
  const percent = busyScale(entries.map(spanOf).filter((span) => span !== undefined));
  const bar = (entry: RunEntry): JSX.Element => {
    const span = spanOf(entry);
    const [left = 0, right = 0] = span?.map(percent) ?? [];
    return (
      <div class="track">
        {span && (
          <div class={toneOfRun(entry.state)} style={{ left: `${left}%`, width: `${right - left}%` }} />
        )}
      </div>
    );
  };
  return (
    <Grid
      items={entries}
      idOf={(each) => each.entry}
      columns={[
        { title: "entry", cell: (each) => each.entry },
        { title: "state", cell: (each) => <RunBadge state={each.state} /> },
        { title: "where the time went", cell: bar },
        { title: "took", cell: tookOf, isNumber: true },
        { title: "attempts", cell: (each) => count(each.attempts), isNumber: true },
        { title: "count", cell: (each) => count(each.count), isNumber: true },
      ]}
    />
  );
}
