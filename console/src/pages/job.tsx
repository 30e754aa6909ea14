import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { useAction, useAnswer } from "../api/hooks";
import type { Job, Plan, Run } from "../api/types";
import { moment, plural } from "../format";
import { useLive } from "../live";
import { Act, Outcome } from "../parts/actions";
import { Card, Heading, Note, Refused } from "../parts/basics";
import { Grid } from "../parts/grid";
import { jobLink } from "../places";
import { nextStart } from "./jobs";
import { graphOf, isSameGraph, parametersOf, RunRecord, starterOf } from "./run-record";
import { EntryGraph, RunBadge, RunTimeline, StepGraph, tookOf } from "./runs";

/** Only the last run can be resumed or cancelled, and so only while it is the one that is shown. */
function Controls({ job, showsLast }: { job: Job; showsLast: boolean }): JSX.Element {
  const { isOperator } = useLive();
  const [typed, setTyped] = useState(new Map<string, string>());
  const action = useAction();
  const state = job.last?.state;
  const act = async (verb: string): Promise<void> => {
    const parameters = Object.fromEntries([...typed].filter(([, value]) => value !== ""));
    const run = verb === "run" ? undefined : job.last?.run;
    if (await action.run(`jobs/${job.job}/${verb}`, verb === "cancel" ? { run } : { parameters, run }))
      location.assign(jobLink(job.job));
  };
  return (
    <div class="card">
      <div class="row form">
        {job.parameters.map(({ name, needed, secret, default: usual }) => (
          <label key={name} class="field">
            {name}
            <input
              value={typed.get(name) ?? ""}
              disabled={!isOperator}
              placeholder={needed ? "must be given" : (usual ?? "")}
              type={secret ? "password" : "text"}
              autocomplete="off"
              onInput={(event) => setTyped(new Map(typed).set(name, event.currentTarget.value))}
            />
          </label>
        ))}
        <Act label="Start" action={action} isMain isOff={state === "running"} act={() => act("run")} />
        <Act
          label="Resume"
          action={action}
          isOff={!showsLast || !state || state === "running" || state === "succeeded"}
          act={() => act("resume")}
        />
        <Act
          label="Cancel"
          action={action}
          isOff={!showsLast || state !== "running"}
          act={() => act("cancel")}
        />
      </div>
      <Outcome action={action} />
    </div>
  );
}

function PlanView({ title, job, plan }: { title: string; job: Job; plan?: Plan }): JSX.Element {
  return (
    <Card title={title}>
      {job.kind === "flow" ? (
        <StepGraph steps={plan?.steps ?? []} />
      ) : (
        plan && <EntryGraph name="Entries" graph={plan.entries} />
      )}
    </Card>
  );
}

function summaryOf(run: Run): string {
  const [first, ...resumes] = run.starts;
  return [
    `Started ${moment(run.started)} by ${first ? starterOf(first) : run.cause}`,
    ...(first ? parametersOf(first) : []),
    resumes.length > 0 && plural(resumes.length, "resume"),
    tookOf(run) && `ran for ${tookOf(run)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** All of it comes from the run's record, as the job's file may have changed since. */
function RunView({ job, run }: { job: Job; run: Run }): JSX.Element {
  const entries = run.entries ?? [];
  const flows = entries.filter(({ steps }) => steps.length > 0);
  const errors = entries.filter(({ error }) => error);
  const graph = graphOf(run);
  return (
    <>
      <Card title={`Run ${run.run}`} tools={<RunBadge state={run.state} />}>
        <Note>{summaryOf(run)}</Note>
        {errors.slice(0, 10).map(({ entry, error }) => (
          <p key={entry} class="message bad">{`${entry}: ${error}`}</p>
        ))}
        {errors.length === 0 && run.error && <p class="message bad">{run.error}</p>}
        {job.kind === "flow" ? (
          <StepGraph steps={flows[0]?.steps ?? []} state={flows[0]?.state} />
        ) : graph ? (
          <EntryGraph name="Entries" graph={graph} entries={entries} />
        ) : (
          <Note>The graph of this run was not recorded.</Note>
        )}
        {entries.length > 0 && <RunTimeline entries={entries} />}
      </Card>
      <RunRecord run={run} />
      {job.kind === "job" &&
        flows.slice(0, 10).map(({ entry, steps, state }) => (
          <Card key={entry} title={`Steps of ${entry}`}>
            <StepGraph steps={steps} state={state} />
          </Card>
        ))}
    </>
  );
}

function Known({ job, number }: { job: Job; number: string }): JSX.Element {
  const route = `jobs/${job.job}`;
  const plan = useAnswer<Plan>(`${route}/plan`, 60);
  const runs = useAnswer<{ runs: Run[] }>(`${route}/runs`, 5).data?.runs ?? [];
  const wanted = Number(number) || job.last?.run;
  const run = useAnswer<Run>(
    wanted ? `${route}/runs/${wanted}` : undefined,
    job.last?.state === "running" ? 1 : 5,
  );
  const showsOtherGraph =
    run.data &&
    plan.data &&
    (job.kind === "flow"
      ? run.data.state !== "running" && !run.data.entries?.[0]?.steps.length
      : !isSameGraph(graphOf(run.data), plan.data.entries));
  return (
    <>
      <Heading title={job.job}>
        <span class="quiet">{`This ${job.kind} runs ${nextStart(job)}.`}</span>
      </Heading>
      <Refused refusal={plan.refusal ?? run.refusal} />
      <Controls job={job} showsLast={wanted === job.last?.run} />
      {job.failure && job.failure.run !== wanted && wanted === job.last?.run && (
        <p class="message bad">
          <a href={jobLink(job.job, job.failure.run)}>The run before</a>
          {job.failure.error}
        </p>
      )}
      {run.data && <RunView job={job} run={run.data} />}
      {!wanted && <PlanView title="Plan" job={job} plan={plan.data} />}
      {showsOtherGraph && <PlanView title="Plan, as the file has it now" job={job} plan={plan.data} />}
      <Card title="Past runs">
        {runs.length === 0 ? (
          <Note>It has not run yet.</Note>
        ) : (
          <Grid
            items={runs.map((each) => (each.run === job.last?.run ? job.last : each)).toReversed()}
            idOf={(each) => each.run}
            perPage={10}
            columns={[
              {
                title: "run",
                cell: (each) => (
                  <a
                    href={jobLink(job.job, each.run)}
                    aria-current={each.run === wanted}
                  >{`Run ${each.run}`}</a>
                ),
              },
              { title: "state", cell: (each) => <RunBadge state={each.state} /> },
              { title: "started", cell: (each) => moment(each.started) },
              { title: "by", cell: (each) => each.cause },
              { title: "took", cell: tookOf, isNumber: true },
            ]}
          />
        )}
      </Card>
    </>
  );
}

export function JobPage({ name, number }: { name: string; number: string }): JSX.Element {
  const { data } = useAnswer<{ jobs: Job[] }>("jobs");
  const job = data?.jobs.find((each) => each.job === name);
  if (job) return <Known job={job} number={number} />;
  return (
    <>
      <Heading title={name} />
      {data && <Note>The configuration names no such job or flow.</Note>}
    </>
  );
}
