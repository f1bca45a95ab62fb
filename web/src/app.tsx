// The frame of the page, and which view it shows.
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { saved, useData } from "./api";
import type { Overview, Session } from "./data";
import { MemoryView } from "./memory/view";
import { Empty, Pending } from "./parts/states";
import { link, linkBack, type Route, useRoute } from "./route";
import { RunForm } from "./run/form";
import { LiveRun } from "./run/live";
import { toggleTheme, useDark } from "./theme";
import { TimelineView } from "./timeline/view";
import { OverviewView } from "./views/overview";
import { ResultsView } from "./views/results";
import { TablesView } from "./views/tables";
import "./style/base.css";
import "./style/parts.css";
import "./style/views.css";

const TABS = [
  { view: "overview", title: "Overview", View: OverviewView },
  ...(saved ? [] : [{ view: "timeline", title: "Timeline", View: TimelineView }]),
  { view: "memory", title: "Memory", View: MemoryView },
  { view: "tables", title: "Tables", View: TablesView },
];

function Result({ route, result }: { route: Route; result: string }): JSX.Element {
  const [version, setVersion] = useState(0);
  const overview = useData<Overview>("result/overview", { result }, version);
  const View = TABS.find((tab) => tab.view === route.view)?.View ?? OverviewView;
  if (!overview.value) return <Pending state={overview} />;
  const isLive = !saved && overview.value.processes.some((p) => p.ended_by === "running");
  return (
    <>
      {isLive && route.view === "overview" && (
        <p class="live">
          The program is still running.{" "}
          <button onClick={() => setVersion(version + 1)}>Refresh</button>
        </p>
      )}
      <View overview={overview.value} result={result} params={route.params} />
    </>
  );
}

function Served({ route, session }: { route: Route; session: Session }): JSX.Element {
  const result = route.params.get("result");
  const name = route.params.get("name");
  if (result !== null) return <Result key={result} route={route} result={result} />;
  if (route.view !== "run") return <ResultsView session={session} />;
  if (session.profiling)
    return name ? <LiveRun key={name} name={name} /> : <RunForm session={session} />;
  return (
    <Empty title="This server starts no programs">
      <pre>gpuwhy serve --enable-server-profiling</pre>
    </Empty>
  );
}

function App(): JSX.Element {
  const route = useRoute();
  const dark = useDark();
  const session = useData<Session>(saved ? null : "session");
  const result = saved ? (saved.overview.results[0]?.path ?? "") : route.params.get("result");
  useEffect(() => {
    document.title = result ? `${result} · gpuwhy` : "gpuwhy";
  }, [result]);
  return (
    <>
      <header>
        <a class="brand" href="#/">
          gpu<b>why</b>
        </a>
        {result !== null && (
          <>
            <span class="result">{result}</span>
            <nav aria-label="Views">
              {TABS.map(({ view, title }) => (
                <a
                  href={linkBack(view, result)}
                  aria-current={view === (route.view || "overview") ? "page" : undefined}
                >
                  {title}
                </a>
              ))}
            </nav>
          </>
        )}
        <span class="spacer" />
        {session.value && <a href="#/">Results</a>}
        {session.value?.profiling && <a href={link("run")}>New run</a>}
        <button onClick={toggleTheme} aria-label={`Use the ${dark ? "light" : "dark"} theme`}>
          {dark ? "Light" : "Dark"}
        </button>
      </header>
      <main>
        {saved ? (
          <Result route={route} result={result ?? ""} />
        ) : session.value ? (
          <Served route={route} session={session.value} />
        ) : (
          <Pending state={session} />
        )}
      </main>
    </>
  );
}

// The token has become a cookie by now.
if (!saved && location.search) history.replaceState(null, "", location.pathname + location.hash);
render(<App />, document.getElementById("app") ?? document.body);
