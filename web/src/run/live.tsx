import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, type Loading, post } from "../api";
import type { RunStatus } from "../data";
import { Chart } from "../parts/chart";
import { Pending, Problem } from "../parts/states";
import { link } from "../route";
import { size } from "../text";

const POLL_MS = 300;
const LETTERS_KEPT = 200_000;
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[\d;?]*[a-zA-Z]/g;

/** Its `output` is the end of all that has come so far. */
function useStatus(name: string): Loading<RunStatus> {
  const [state, setState] = useState<Loading<RunStatus>>({});
  useEffect(() => {
    const stop = new AbortController();
    const poll = async (): Promise<void> => {
      for (let from = 0, output = ""; !stop.signal.aborted;) {
        const status = await get<RunStatus>("run", { name, from });
        from = status.output_bytes;
        output = (output + status.output).slice(-LETTERS_KEPT);
        setState({ value: { ...status, output } });
        if (status.state === "ended") return;
        await new Promise((wake) => setTimeout(wake, POLL_MS));
      }
    };
    poll().catch((error) => setState((old) => ({ ...old, error })));
    return () => stop.abort();
  }, [name]);
  return state;
}

export function LiveRun({ name }: { name: string }): JSX.Element {
  const status = useStatus(name);
  const [error, setError] = useState<Error | null>(null);
  const output = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  const run = status.value;
  useLayoutEffect(() => {
    if (follows.current) output.current?.scrollTo({ top: output.current.scrollHeight });
  }, [run?.output]);
  if (!run) return <Pending state={status} />;
  const steer = (action: string): void =>
    void post("steer", { name, action }).then(() => setError(null), setError);
  const { state } = run;
  const problem = error ?? status.error;
  return (
    <div class="page">
      <h1>{run.command.join(" ")}</h1>
      <div class="toolbar">
        <output class={`badge ${state}`} aria-label="State">
          {state === "ended" ? `ended with status ${run.exit_status}` : state}
        </output>
        {state === "collecting" && <button onClick={() => steer("pause")}>Pause</button>}
        {state === "paused" && (
          <button class="primary" onClick={() => steer("resume")}>
            Resume
          </button>
        )}
        {state !== "ended" && (
          <button onClick={() => steer("stop")}>{state === "stopping" ? "Kill" : "Stop"}</button>
        )}
        {run.has_result && (
          <a
            class={state === "ended" ? "button primary" : "button"}
            href={link("overview", { result: name })}
          >
            {state === "ended" ? "Open the result" : "The result so far"}
          </a>
        )}
        {problem && <Problem error={problem} />}
      </div>
      {run.memory.length > 1 && (
        <section class="panel">
          <h2>
            Host memory <small>{size(run.memory.at(-1)?.[1] ?? 0)}</small>
          </h2>
          <Chart
            label="Host memory over time"
            times={run.memory.map(([ns]) => ns)}
            stacked={[{ colour: "series-0", values: run.memory.map(([, bytes]) => bytes) }]}
            height={180}
          />
        </section>
      )}
      <section class="panel">
        <h2>Output</h2>
        <pre
          class="output"
          ref={output}
          tabIndex={0}
          aria-label="Output"
          onScroll={({ currentTarget: box }) =>
            (follows.current = box.scrollHeight - box.scrollTop - box.clientHeight < 20)
          }
        >
          {run.output.replace(TERMINAL_CODES, "") || "(none)"}
        </pre>
      </section>
    </div>
  );
}
