import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { withQuery } from "../api/client";
import { useAction, useAnswer } from "../api/hooks";
import type { Checkpoint } from "../api/types";
import { count, moment } from "../format";
import { Act, Outcome } from "../parts/actions";
import { Card, Note, Refused } from "../parts/basics";
import { describeScope, type Scope } from "./scope";

interface TimelineProps {
  points: Checkpoint[];
  from: string;
  choose: (from: string) => void;
}

/** A slider whose stops are the checkpoints, each at its time. */
function Timeline({ points, from, choose }: TimelineProps): JSX.Element {
  const times = points.map(({ time }) => Date.parse(time));
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const shares = times.map((time) => (time - first) / Math.max(1, last - first));
  const start = /^\d+$/.test(from) ? Number(from) : Infinity;
  const at = Math.max(
    0,
    points.findLastIndex(({ seq }) => seq <= start),
  );
  const chosen = points[at];
  const words =
    chosen && chosen.seq === start
      ? `Checkpoint at ${moment(chosen.time)}, after event ${count(chosen.seq)}${chosen.position ? `, position ${chosen.position}` : ""}`
      : "Choose a checkpoint, by click or with the arrow keys.";
  const go = (place: number): void =>
    choose(String(points[Math.min(Math.max(place, 0), points.length - 1)]?.seq));
  const onKeyDown = (event: KeyboardEvent): void => {
    const place = {
      ArrowLeft: at - 1,
      ArrowDown: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at + 1,
      Home: 0,
      End: points.length,
    }[event.key];
    if (place === undefined) return;
    event.preventDefault();
    go(place);
  };
  const point = (event: JSX.TargetedPointerEvent<HTMLElement>): void => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const distances = shares.map((share) => Math.abs(left + share * width - event.clientX));
    if (event.buttons === 1) go(distances.indexOf(Math.min(...distances)));
  };
  return (
    <div class="timeline">
      <div
        class="marks"
        role="slider"
        tabIndex={0}
        aria-label="Checkpoint"
        aria-valuemax={points.length - 1}
        aria-valuenow={at}
        aria-valuetext={words}
        onKeyDown={onKeyDown}
        onPointerDown={point}
        onPointerMove={point}
      >
        {points.map(({ seq }, place) => (
          <span
            key={seq}
            class={seq === start ? "chosen" : seq > start ? "again" : undefined}
            style={{ left: `${100 * (shares[place] ?? 0)}%` }}
          />
        ))}
      </div>
      <div class="ends quiet">
        <time>{moment(first)}</time>
        <time>{moment(last)}</time>
      </div>
      <p>{words}</p>
    </div>
  );
}

export function ReplayCard({ scope }: { scope: Scope }): JSX.Element {
  const { data: points, refusal } = useAnswer<Checkpoint[]>(
    scope.source ? withQuery("checkpoints", { source: scope.source }) : undefined,
    30,
  );
  const [from, setFrom] = useState("");
  const [tried, setTried] = useState("");
  const action = useAction();
  const options = { ...scope, from: from.trim() };
  const choose = (next: string): void => {
    setFrom(next);
    setTried("");
    action.clear();
  };
  const dryRun = async (): Promise<void> => {
    const done = await action.run("replay", { ...options, dry_run: true });
    setTried(done?.status === 0 ? JSON.stringify(options) : "");
  };
  const replay = async (): Promise<void> => {
    setTried("");
    await action.run("replay", { ...options, wait: true });
  };
  const isTried = tried === JSON.stringify(options);
  const missing = [!scope.source && "a source", !scope.sink && "a sink"].filter(Boolean).join(" and ");
  const next = missing
    ? `Choose ${missing} above.`
    : !options.from
      ? "Choose a point."
      : isTried
        ? ""
        : "A dry run comes first.";
  return (
    <Card title="Replay">
      <Note>{`Loads the events after a point again, for ${describeScope(scope)}.`}</Note>
      <Refused refusal={refusal} />
      {points &&
        (points.length > 0 ? (
          <Timeline points={points} from={options.from} choose={choose} />
        ) : (
          <Note>No checkpoint is retained.</Note>
        ))}
      <div class="row form">
        <label class="field">
          After event or time
          <input
            value={from}
            size={28}
            placeholder="0, or 2026-03-01T09:30:00Z"
            onInput={(event) => choose(event.currentTarget.value)}
          />
        </label>
        <Act
          label="Dry run"
          action={action}
          isMain={!isTried}
          isOff={missing !== "" || !options.from}
          act={dryRun}
        />
        <Act label="Replay" action={action} isMain={isTried} isOff={!isTried} act={replay} />
        {!action.done && <span class="quiet">{next}</span>}
      </div>
      <Outcome action={action} />
    </Card>
  );
}
