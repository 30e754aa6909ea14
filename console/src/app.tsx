import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { token } from "./api/client";
import { useAnswer } from "./api/hooks";
import type { Session, Status } from "./api/types";
import { moment } from "./format";
import { LiveContext, useRates } from "./live";
import { JobPage } from "./pages/job";
import { JobsPage } from "./pages/jobs";
import { OverviewPage } from "./pages/overview";
import { QualityPage } from "./pages/quality";
import { RecoveryPage } from "./pages/recovery";
import { SignInPage } from "./pages/sign-in";
import { TablePage } from "./pages/table";
import { Brand, ThemeButton } from "./parts/masthead";
import { usePlace } from "./places";

const PAGES = { "": "Overview", recovery: "Recovery", quality: "Quality", jobs: "Flows and jobs" };

/** A link may bring one, which then leaves the address bar. */
function takeToken(): string {
  const given = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (given) {
    token.set(given);
    history.replaceState(null, "", "#/");
  }
  return token.get();
}

export function App(): JSX.Element {
  const [secret, setSecret] = useState(takeToken);
  const [wasRefused, setWasRefused] = useState(false);
  useEffect(() => addEventListener("hashchange", () => setSecret(takeToken())), []);
  const signIn = (next: string, isRefused = false): void => {
    token.set(next);
    setSecret(next);
    setWasRefused(isRefused);
  };
  if (!secret) return <SignInPage wasRefused={wasRefused} signIn={signIn} />;
  return <Frame key={secret} signOut={(isRefused) => signIn("", isRefused)} />;
}

function Frame({ signOut }: { signOut: (isRefused: boolean) => void }): JSX.Element {
  const session = useAnswer<Session>("session", 60).data;
  const { data: status, time, refusal } = useAnswer<Status>("status");
  const rateOf = useRates(status, time);
  const { page, option } = usePlace();
  const main = useRef<HTMLElement>(null);
  // Recovery's selectors change its address, and must keep the focus.
  const subject =
    page === "recovery" ? page : [page, option("source"), option("table"), option("job")].join();
  const first = useRef(subject);
  useEffect(() => {
    if (refusal?.status === 401) signOut(true);
  }, [refusal]);
  useEffect(() => {
    if (first.current !== subject) main.current?.focus({ preventScroll: true });
    first.current = "";
    scrollTo(0, 0);
  }, [subject]);
  return (
    <>
      <header class="masthead">
        <Brand />
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([name, title]) => (
            <a
              key={name}
              href={`#/${name}`}
              aria-current={name === (page in PAGES ? page : "") ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <div class="row">
          {session && <span class="quiet">{`${session.name} · ${session.role}`}</span>}
          <ThemeButton />
          <button onClick={() => signOut(false)}>Sign out</button>
        </div>
      </header>
      {refusal && (
        <p class="banner" role="alert">
          {refusal.status === 0 ? "The daemon is gone, or cannot be reached." : refusal.message}
          {time && ` This is how things stood at ${moment(time)}.`} Trying again…
        </p>
      )}
      <main ref={main} tabIndex={-1} class={refusal ? "stale" : undefined}>
        {status && session && (
          <LiveContext.Provider value={{ status, rateOf, isOperator: session.role === "operator" }}>
            <Page key={subject} page={page} option={option} />
          </LiveContext.Provider>
        )}
      </main>
    </>
  );
}

function Page({ page, option }: ReturnType<typeof usePlace>): JSX.Element {
  const [source, table] = [option("source"), option("table")];
  if (page === "table") return <TablePage source={source} name={table} rowKey={option("key")} />;
  if (page === "recovery") return <RecoveryPage named={{ source, table, sink: option("sink") }} />;
  if (page === "quality") return <QualityPage />;
  if (page === "jobs")
    return option("job") ? <JobPage name={option("job")} number={option("run")} /> : <JobsPage />;
  return <OverviewPage />;
}
