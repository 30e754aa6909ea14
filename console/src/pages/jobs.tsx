import type { JSX } from "preact";

import { useAnswer } from "../api/hooks";
import type { Job } from "../api/types";
import { moment } from "../format";
import { Badge, Heading, Note, Refused } from "../parts/basics";
import { Grid } from "../parts/grid";
import { jobLink } from "../places";
import { RunBadge, tookOf } from "./runs";

export function nextStart({ next, on_change }: Job): string {
  const causes = [
    next && `at ${moment(next)}`,
    on_change.length > 0 && `on a change of ${on_change.join(", ")}`,
  ];
  return causes.filter(Boolean).join(", or ") || "on request";
}

function lastRun({ last, failure }: Job): JSX.Element {
  return (
    <>
      <RunBadge state={last?.state ?? "none"} />{" "}
      {failure && last?.state === "running" && (
        <Badge state={`run ${failure.run} did not succeed`} tone="bad" />
      )}
    </>
  );
}

export function JobsPage(): JSX.Element {
  const { data, refusal } = useAnswer<{ jobs: Job[] }>("jobs");
  return (
    <>
      <Heading title="Flows and jobs" />
      <Refused refusal={refusal} />
      {data?.jobs.length === 0 && (
        <Note>
          The configuration names none. Add <code>[jobs.NAME]</code> or <code>[flows.NAME]</code> with a file,
          and reload.
        </Note>
      )}
      {data && data.jobs.length > 0 && (
        <div class="card">
          <Grid
            items={data.jobs}
            idOf={(each) => each.job}
            columns={[
              { title: "name", cell: ({ job }) => <a href={jobLink(job)}>{job}</a> },
              { title: "last run", cell: lastRun },
              { title: "kind", cell: ({ kind }) => kind },
              { title: "started", cell: ({ last }) => last && moment(last.started) },
              { title: "next run", cell: nextStart },
              { title: "took", cell: ({ last }) => last && tookOf(last), isNumber: true },
            ]}
          />
        </div>
      )}
    </>
  );
}
