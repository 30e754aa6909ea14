// The pictures of one run.

import type { JSX } from "preact";

import type { PlanEntry, RunAttempt, RunEntry, Step } from "../api/types";
import { count, duration, plural } from "../format";
import { Badge, type Tone, toneOfRun } from "../parts/basics";
import { Graph, type GraphEdge, type GraphNode } from "../parts/graph";
import { Grid } from "../parts/grid";

const LOOKS = { success: undefined, one_of: "one-of", failure: "failure", always: "always" } as const;

/** Of a run, a start, an entry or an attempt. */
export function tookOf({ seconds }: { seconds: number }): string {
  return seconds ? duration(seconds) : "";
}

function spanOf({ started, seconds }: RunAttempt): [number, number] {
  return [Date.parse(started), Date.parse(started) + 1000 * seconds];
}

/** An alarm that ran before a resume, and was not needed after it, has still run. */
function shownState({ state, history }: RunEntry): { state: string; tone: Tone } {
  const last = history.at(-1);
  return last && state === "skipped"
    ? { state: `${last.state} earlier`, tone: "idle" }
    : { state, tone: toneOfRun(state) };
}

export function RunBadge({ state }: { state: string }): JSX.Element {
  return <Badge state={state} tone={toneOfRun(state)} />;
}

interface EntryGraphProps {
  name: string;
  graph: PlanEntry[];
  entries?: RunEntry[];
}

export function EntryGraph({ name, graph, entries = [] }: EntryGraphProps): JSX.Element {
  const records = new Map(entries.map((each) => [each.entry, each]));
  const nodes = graph.map(({ entry, kind }): GraphNode => {
    const record = records.get(entry);
    const detail = record
      ? [tookOf(record), record.count > 0 && `count ${count(record.count)}`].filter(Boolean).join(" · ")
      : "";
    return {
      id: entry,
      title: entry,
      kind: kind === entry ? "" : kind,
      detail,
      ...(record ? shownState(record) : { tone: "idle" }),
    };
  });
  const edges = graph.flatMap(({ entry, hops }) =>
    hops.map(({ from, on }): GraphEdge => ({ from, to: entry, look: LOOKS[on] })),
  );
  return <Graph name={name} nodes={nodes} edges={edges} />;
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
  const percent = busyScale(entries.flatMap(({ history }) => history.map(spanOf)));
  const bar = ({ history }: RunEntry): JSX.Element => (
    <div class="track">
      {history.map((attempt, at) => {
        const [left = 0, right = 0] = spanOf(attempt).map(percent);
        return (
          <div
            key={at}
            class={toneOfRun(attempt.state)}
            style={{ left: `${left}%`, width: `${right - left}%` }}
          />
        );
      })}
    </div>
  );
  return (
    <Grid
      items={entries}
      idOf={(each) => each.entry}
      columns={[
        { title: "entry", cell: (each) => each.entry },
        { title: "state", cell: (each) => <Badge {...shownState(each)} /> },
        { title: "where the time went", cell: bar },
        { title: "took", cell: tookOf, isNumber: true },
        { title: "attempts", cell: (each) => count(each.attempts), isNumber: true },
        { title: "count", cell: (each) => count(each.count), isNumber: true },
      ]}
    />
  );
}
