// What has happened to one run: its start and resumes, its attempts, and the graphs that it ran.

import type { JSX } from "preact";

import type { PlanEntry, Run, RunEntry, RunStart } from "../api/types";
import { moment } from "../format";
import { Card } from "../parts/basics";
import { Grid } from "../parts/grid";
import { EntryGraph, RunBadge, tookOf } from "./runs";

const partName = (start: number): string => (start === 1 ? "start" : `resume ${start - 1}`);

export const starterOf = ({ cause, user }: RunStart): string =>
  user ? `${cause} of ${user}` : (cause ?? "(not recorded)");

export const parametersOf = ({ parameters }: RunStart): string[] =>
  Object.entries(parameters).map(([name, value]) => `${name} = ${value ?? "(hidden)"}`);

export const isSameGraph = (one?: PlanEntry[] | null, other?: PlanEntry[] | null): boolean =>
  JSON.stringify(one) === JSON.stringify(other);

/** The latest that is on record. */
export const graphOf = ({ starts }: Run): PlanEntry[] | undefined =>
  starts.findLast(({ graph }) => graph)?.graph ?? undefined;

const errorCell = ({ error }: { error: string | null }): JSX.Element => <div class="wraps">{error}</div>;

function Starts({ starts }: { starts: RunStart[] }): JSX.Element {
  return (
    <Card title="Start and resumes">
      <Grid
        items={starts}
        idOf={(each) => each.start}
        columns={[
          { title: "part", cell: (each) => partName(each.start) },
          { title: "state", cell: (each) => <RunBadge state={each.state} /> },
          { title: "by", cell: starterOf },
          { title: "parameters", cell: (each) => <div class="wraps">{parametersOf(each).join("\n")}</div> },
          { title: "error", cell: errorCell },
          { title: "started", cell: (each) => each.started && moment(each.started) },
          { title: "took", cell: tookOf, isNumber: true },
        ]}
      />
    </Card>
  );
}

/** Of the entries whose one row in the timeline does not tell all. */
function Attempts({ entries }: { entries: RunEntry[] }): JSX.Element | null {
  const attempts = entries
    .filter(({ attempts, started }) => attempts > (started ? 1 : 0))
    .flatMap(({ entry, history }) => history.map((each, at) => ({ ...each, entry, number: at + 1 })))
    .toSorted((one, other) => Date.parse(one.started) - Date.parse(other.started));
  if (attempts.length === 0) return null;
  return (
    <Card title="Attempts">
      <Grid
        items={attempts}
        idOf={(each) => `${each.entry} ${each.number}`}
        columns={[
          { title: "entry", cell: (each) => each.entry },
          { title: "attempt", cell: (each) => each.number, isNumber: true },
          { title: "part", cell: (each) => partName(each.start) },
          { title: "state", cell: (each) => <RunBadge state={each.state} /> },
          { title: "error", cell: errorCell },
          { title: "started", cell: (each) => moment(each.started) },
          { title: "took", cell: tookOf, isNumber: true },
        ]}
      />
    </Card>
  );
}

/** Each entry as its last attempt before that resume left it. */
function entriesBefore(entries: RunEntry[], resume: RunStart): RunEntry[] {
  return entries.flatMap((entry) => {
    const last = entry.history.findLast(({ start }) => start < resume.start);
    return last ? [{ ...entry, ...last }] : [];
  });
}

export function RunRecord({ run }: { run: Run }): JSX.Element {
  const { starts, entries = [] } = run;
  const drawn = starts.filter(({ graph }) => graph);
  return (
    <>
      {starts.length > 1 && <Starts starts={starts} />}
      <Attempts entries={entries} />
      {drawn.map((resume, at) => {
        const before = drawn[at - 1]?.graph;
        if (!before || isSameGraph(before, resume.graph)) return null;
        const title = `The graph before ${partName(resume.start)}`;
        return (
          <Card key={resume.start} title={title}>
            <EntryGraph name={title} graph={before} entries={entriesBefore(entries, resume)} />
          </Card>
        );
      })}
    </>
  );
}
